#include "workspaced/core/services.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "common/text.h"
#include "snapshots/archive.h"
#include "workspaced/build/compose.h"
#include "workspaced/core/furnishing.h"
#include "workspaced/core/service-sessions.h"
#include "workspaced/core/service-states.h"
#include "workspaced/runtime/call.h"

#define PATIENCE_MS (30 * 60 * 1000) /* for each thing that is waited for */
#define HEALTH_TIMEOUT_MS (60 * 1000)
#define POLL_MS 1000
#define TAIL_SIZE (64 * 1024)
#define TAIL_LINES 10
#define QUOTE_SIZE 2048

#define DOCKER WS_TOOLS "/bin/docker"

/* What has been done since the boot. The guest keeps these, as it may outlive the daemon. */
#define ENTRYPOINTS_MARK WS_TOOLS "/run/entrypoints-started"
#define SERVICES_MARK WS_TOOLS "/run/services-started"

typedef struct {
    const WsProgress *progress; /* NULL to keep the output to oneself */
    GString *tail;
    WsExit ending;
} Run;

static Run
run_new(const WsProgress *progress)
{
    return (Run){progress, g_string_new(NULL), {0}};
}

static void
run_clear(Run *run)
{
    g_string_free(run->tail, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void
on_output(const char *bytes, gsize size, gpointer data)
{
    Run *run = data;
    ws_text_append_tail(run->tail, bytes, size, TAIL_SIZE);
    ws_progress_output(run->progress, bytes, size);
}

static gboolean
run_tool(const WsSessionSite *site, char **argv, int input_fd, Run *run, GError **error)
{
    WsSessionSpec spec = ws_docker_session(argv);
    spec.timeout_ms = PATIENCE_MS;
    if (input_fd >= 0 && lseek(input_fd, 0, SEEK_SET) < 0)
        return ws_fail_errno(error, "cannot read the input for Docker");
    return ws_call_run(site->guest, &spec, input_fd, on_output, run, &run->ending,
                       site->task->cancellable, error);
}

/* The end of a sentence. */
static char *
quote(const Run *run)
{
    gsize skipped = run->tail->len - MIN(run->tail->len, QUOTE_SIZE);
    g_autofree char *lines = ws_text_last_lines(run->tail->str + skipped, TAIL_LINES);
    return g_strconcat(*lines != '\0' ? ". Its last output:\n" : "", lines, NULL);
}

static gboolean
check_run(const Run *run, const char *title, GError **error)
{
    g_autofree char *output = quote(run);
    return run->ending.status == 0 ||
           ws_fail(error, WS_ERROR_FAILED, "%s %s%s", title,
                   run->ending.timed_out ? "did not finish in time" : "failed", output);
}

static gboolean
load(const WsSessionSite *site, const WsServiceImage *each, GError **error)
{
    const WsTask *task = site->task;
    ws_progress_step(task->progress, "Loading %s into Docker", each->tag);
    ws_autofd int fd = ws_open_unnamed_file(task->core->scratch_folder, error);
    if (fd < 0)
        return FALSE;
    g_autofree char *title = g_strdup_printf("`docker load` of %s", each->tag);
    g_auto(Run) run = run_new(NULL);
    return ws_archive_image(task->core->store, each->image, each->tag, fd, task->cancellable,
                            error) &&
           run_tool(site, (char *[]){DOCKER, "load", "--quiet", NULL}, fd, &run, error) &&
           check_run(&run, title, error);
}

gboolean
ws_services_load(const WsSessionSite *site, const GPtrArray *images, GError **error)
{
    for (guint i = 0; images != NULL && i < images->len; i++) {
        if (!load(site, images->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static GStrv
words_with(const char *const *first, const GPtrArray *services, gboolean as_containers)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)first);
    for (guint i = 0; i < services->len; i++) {
        const WsService *service = services->pdata[i];
        g_strv_builder_add(words, as_containers ? service->container : service->name);
    }
    return g_strv_builder_end(words);
}

/* After a rebuild, the orphans are services that the files no longer have. Later they would be
 * containers that the user has started. */
static gboolean
run_compose(const WsSessionSite *site, const GPtrArray *services, Run *run, GError **error)
{
    const char *project = site->record->plan->compose->project;
    ws_autofd int input = memfd_create("compose", MFD_CLOEXEC);
    if (input < 0 || !ws_fd_write_all(input, project, strlen(project)))
        return ws_fail_errno(error, "cannot pass the project to Compose");
    const char *orphans =
        site->record->lifecycle.is_set_up ? "--remove-orphans=false" : "--remove-orphans";
    const char *program = WS_COMPOSE_PROGRAM;
    g_auto(GStrv) argv = words_with(
        (const char *[]){program, "--file=-", "up", "--detach", "--no-deps", orphans, "--", NULL},
        services, FALSE);
    return run_tool(site, argv, input, run, error);
}

/* Gives the text that ws_service_judge() takes. */
static char *
inspect(const WsSessionSite *site, const GPtrArray *services, GError **error)
{
    g_auto(GStrv) argv =
        words_with((const char *[]){DOCKER, "container", "inspect", WS_SERVICE_STATE_FORMAT, NULL},
                   services, TRUE);
    g_auto(Run) run = run_new(NULL);
    return run_tool(site, argv, -1, &run, error) ? g_strdup(run.tail->str) : NULL;
}

static char *
describe_fault(const WsSessionSite *site, const WsService *service, const char *fault)
{
    g_auto(Run) run = run_new(NULL);
    char *argv[] = {DOCKER, "logs", "--tail=" G_STRINGIFY(TAIL_LINES), service->container, NULL};
    g_autofree char *output = run_tool(site, argv, -1, &run, NULL) ? quote(&run) : g_strdup("");
    return g_strdup_printf("the service %s %s%s", service->name, fault, output);
}

/* Compose's own message names a container, and has none of its output. */
static void
explain_failure(const WsSessionSite *site, const GPtrArray *services, const Run *run,
                GError **error)
{
    g_autofree char *states = run->ending.timed_out ? NULL : inspect(site, services, NULL);
    for (guint i = 0; states != NULL && i < services->len; i++) {
        const WsService *service = services->pdata[i];
        g_autofree char *fault = NULL;
        if (ws_service_judge(states, service->container, WS_CONDITION_NONE, &fault) ==
            WS_SERVICE_FAILED) {
            g_autofree char *text = describe_fault(site, service, fault);
            ws_error_set(error, WS_ERROR_FAILED, "%s", text);
            return;
        }
    }
    check_run(run, "`docker compose up`", error);
}

typedef enum {
    LEADERS,       /* for the workspace */
    LEADERS_AGAIN, /* for the followers */
    FOLLOWERS,
} Stage;

static GPtrArray *
services_of(const WsCompose *compose, Stage stage)
{
    GPtrArray *services = g_ptr_array_new();
    for (guint i = 0; i < compose->services->len; i++) {
        WsService *service = compose->services->pdata[i];
        if (stage == LEADERS_AGAIN ? service->awaited_later > WS_CONDITION_STARTED
                                   : service->is_follower == (stage == FOLLOWERS))
            g_ptr_array_add(services, service);
    }
    return services;
}

/* Leaves those in @services that are still to be waited for. */
static gboolean
sift(const WsSessionSite *site, Stage stage, GPtrArray *services, gboolean is_overdue,
     GError **error)
{
    g_autofree char *states = inspect(site, services, error);
    for (guint i = services->len; states != NULL && i-- > 0;) {
        const WsService *service = services->pdata[i];
        WsCondition condition = stage == LEADERS_AGAIN ? service->awaited_later : service->awaited;
        g_autofree char *fault = NULL;
        WsServiceVerdict verdict = ws_service_judge(states, service->container, condition, &fault);
        if (verdict == WS_SERVICE_PENDING && !is_overdue)
            continue;
        g_ptr_array_remove_index(services, i);
        if (verdict == WS_SERVICE_READY)
            continue;
        g_autofree char *text = describe_fault(site, service, fault);
        if (service->is_required || stage == LEADERS_AGAIN)
            return ws_fail(error, WS_ERROR_FAILED, "%s", text);
        ws_progress_warn(site->task->progress, text);
    }
    return states != NULL;
}

static void
report_step(const WsSessionSite *site, const char *verb, const GPtrArray *services)
{
    g_auto(GStrv) names = words_with((const char *[]){NULL}, services, FALSE);
    g_autofree char *list = g_strjoinv(", ", names);
    ws_progress_step(site->task->progress, "%s %s", verb, list);
}

static gboolean
await_conditions(const WsSessionSite *site, Stage stage, GError **error)
{
    g_autoptr(GPtrArray) services = services_of(site->record->plan->compose, stage);
    gint64 deadline_us = ws_deadline_in(PATIENCE_MS);
    for (guint reported = 0; services->len > 0; reported = services->len) {
        if ((reported > 0 && !ws_pause(POLL_MS, site->task->cancellable, error)) ||
            !sift(site, stage, services, g_get_monotonic_time() > deadline_us, error))
            return FALSE;
        if (services->len > 0 && services->len != reported)
            report_step(site, "Waiting for", services);
    }
    return TRUE;
}

/* A check that fails counts only once Docker's retries would have run out. */
static gboolean
await_own_health(const WsSessionSite *site, GError **error)
{
    const WsPlan *plan = site->record->plan;
    gint64 deadline_us =
        ws_deadline_in((gint64)MIN(plan->compose->health_patience_ms, PATIENCE_MS));
    g_auto(WsSessionSpec) spec = {
        .argv = g_strdupv(plan->compose->health_test),
        .env = ws_environment_of_container(site->record, site->gate),
        .user = g_strdup(plan->container_user),
        .folder = g_strdup(plan->command_folder != NULL ? plan->command_folder : "/"),
        .timeout_ms = HEALTH_TIMEOUT_MS,
    };
    ws_progress_step(site->task->progress, "Waiting for %s", plan->compose->service);
    for (;;) {
        gboolean is_last = g_get_monotonic_time() > deadline_us;
        g_auto(Run) run = run_new(NULL);
        if (!ws_call_run(site->guest, &spec, -1, on_output, &run, &run.ending,
                         site->task->cancellable, error))
            return FALSE;
        g_autofree char *title = g_strconcat("the healthcheck of ", plan->compose->service, NULL);
        if (run.ending.status == 0 || is_last)
            return check_run(&run, title, error);
        if (!ws_pause(POLL_MS, site->task->cancellable, error))
            return FALSE;
    }
}

static gboolean
start(const WsSessionSite *site, Stage stage, GError **error)
{
    g_autoptr(GPtrArray) services = services_of(site->record->plan->compose, stage);
    if (services->len == 0)
        return TRUE;
    report_step(site, "Starting", services);
    g_auto(Run) run = run_new(site->task->progress);
    if (!run_compose(site, services, &run, error))
        return FALSE;
    if (run.ending.status == 0)
        return await_conditions(site, stage, error);
    explain_failure(site, services, &run, error);
    return FALSE;
}

static gboolean
succeeds(const WsSessionSite *site, char **argv)
{
    g_auto(Run) run = run_new(NULL);
    return run_tool(site, argv, -1, &run, NULL) && run.ending.status == 0;
}

gboolean
ws_services_start(const WsSessionSite *site, GError **error)
{
    const WsCompose *compose = site->record->plan->compose;
    if (!ws_compose_has_services(compose) ||
        succeeds(site, (char *[]){WS_TOOLS_BUSYBOX, "test", "-e", SERVICES_MARK, NULL}))
        return TRUE;
    if (!start(site, LEADERS, error))
        return FALSE;
    if (succeeds(site, (char *[]){WS_TOOLS_BUSYBOX, "mkdir", ENTRYPOINTS_MARK, NULL}))
        ws_start_entrypoints(site);
    if ((compose->health_test != NULL && !await_own_health(site, error)) ||
        !await_conditions(site, LEADERS_AGAIN, error) || !start(site, FOLLOWERS, error))
        return FALSE;
    succeeds(site, (char *[]){WS_TOOLS_BUSYBOX, "mkdir", SERVICES_MARK, NULL});
    return TRUE;
}
