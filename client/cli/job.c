/* workspace job */
#include <signal.h>
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/job-input.h"
#include "client/cli/job-output.h"
#include "client/cli/print.h"
#include "common/job.h"
#include "common/units.h"

typedef struct {
    char *offset;
    char *tail;
    gboolean follows;
    gboolean passes_end;
    char *timeout;
    char *signal;
} Flags;

static void
flags_clear(Flags *flags)
{
    g_free(flags->offset);
    g_free(flags->tail);
    g_free(flags->timeout);
    g_free(flags->signal);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

/* The route of the job @id, or of the latest if that is NULL, and then @suffix. */
static char *
job_path(const WsCli *cli, const char *id, const char *suffix, GError **error)
{
    if (id != NULL && (*id == '\0' || id[strspn(id, G_CSET_a_2_z G_CSET_DIGITS)] != '\0'))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "\"%s\" is not a job's id: a number, setup or entrypoint", id);
    g_autofree char *rest = g_strconcat("/jobs/", id != NULL ? id : "latest", suffix, NULL);
    return ws_cli_workspace_path(cli->arguments[1], rest, error);
}

static json_object *
call_job(WsCli *cli, const char *method, const char *suffix, json_object *body, GError **error)
{
    g_autofree char *path = job_path(cli, cli->arguments[2], suffix, error);
    return path != NULL ? ws_cli_call(cli, method, path, body, error) : NULL;
}

static void
print_jobs(json_object *jobs)
{
    WsTable *table = ws_table_new(6);
    ws_table_add(table, NULL,
                 (const char *[]){"id", "state", "status", "size", "started", "command", NULL});
    gboolean is_one = !json_object_is_type(jobs, json_type_array);
    for (gsize i = 0; i < (is_one ? 1 : json_object_array_length(jobs)); i++) {
        json_object *job = is_one ? jobs : json_object_array_get_idx(jobs, i);
        ws_table_add(table, job, (const char *[]){"id", "state", "status", "size", NULL});
        ws_table_take(table, ws_print_local_time(job, "started"));
        ws_table_take(table, ws_print_field(job, "command"));
    }
    ws_table_print(table);
}

static gboolean
run_list(WsCli *cli, const Flags *flags, GError **error)
{
    return ws_cli_print(cli,
                        cli->arguments[2] != NULL
                            ? call_job(cli, "GET", "", NULL, error)
                            : ws_cli_call_on(cli, "GET", cli->arguments[1], "/jobs", NULL, error),
                        print_jobs);
}

static gboolean
is_in_state(json_object *job, WsJobState state)
{
    g_autofree char *name = ws_print_field(job, "state");
    return g_str_equal(name, ws_job_state_name(state));
}

/* A job that is still running was left because nobody reads its output. */
static void
pass_status_on(WsCli *cli, json_object *job)
{
    cli->status = json_object_get_int(json_object_object_get(job, "status"));
    if (is_in_state(job, WS_JOB_RUNNING))
        cli->status = WS_STATUS_SIGNALLED + SIGPIPE;
    if (json_object_get_boolean(json_object_object_get(job, "timed_out")))
        ws_print_notice("workspace: ", "the job timed out, and was killed");
    if (is_in_state(job, WS_JOB_LOST)) {
        cli->status = WS_STATUS_OWN_FAILURE;
        ws_print_notice("workspace: ",
                        "the job ended with its VM, which was stopped or rolled back, "
                        "or crashed; it has no exit status");
    }
}

/* Another job may become the latest meanwhile, so the rest of a command names @job. */
static char *
path_of(const WsCli *cli, json_object *job, GError **error)
{
    g_autofree char *id = job != NULL ? ws_print_field(job, "id") : NULL;
    return id != NULL ? job_path(cli, id, "", error) : NULL;
}

static gboolean
run_logs(WsCli *cli, const Flags *flags, GError **error)
{
    g_autoptr(json_object) job = call_job(cli, "GET", "", NULL, error);
    g_autofree char *path = path_of(cli, job, error);
    WsJobPrinting printing = {path, flags->offset, flags->tail, flags->follows, FALSE};
    g_autoptr(json_object) last = path != NULL ? ws_job_output_print(cli, &printing, error) : NULL;
    return last != NULL;
}

static gboolean
run_attach(WsCli *cli, const Flags *flags, GError **error)
{
    /* Input of no bytes only wakes the workspace. */
    g_autoptr(json_object) job = call_job(cli, "POST", "/input", NULL, error);
    g_autofree char *path = path_of(cli, job, error);
    if (path == NULL)
        return FALSE;
    g_autofree char *id = ws_print_field(job, "id");
    if (is_in_state(job, WS_JOB_RUNNING) && ws_job_number(id) != 0)
        ws_job_input_start(cli->server, path,
                           !cli->wants_json &&
                               json_object_get_boolean(json_object_object_get(job, "tty")),
                           flags->passes_end);
    WsJobPrinting printing = {path, flags->offset, flags->tail, TRUE, TRUE};
    g_autoptr(json_object) last = ws_job_output_print(cli, &printing, error);
    if (last != NULL)
        pass_status_on(cli, last);
    return last != NULL;
}

static gboolean
run_wait(WsCli *cli, const Flags *flags, GError **error)
{
    guint64 timeout_ms = 0;
    if (flags->timeout != NULL && !ws_duration_parse(flags->timeout, &timeout_ms, error))
        return ws_blame_flag("--timeout", error);
    if (timeout_ms > WS_MAX_TIMEOUT_MS)
        return ws_fail_usage(error, "--timeout: it can be 24d at most");
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_int(body, "timeout_ms", (gint64)timeout_ms);
    json_object *job = call_job(cli, "POST", "/wait", body, error);
    if (job != NULL)
        pass_status_on(cli, job);
    return ws_cli_print(cli, job, NULL);
}

/* "TERM", "sigterm" or "15". NULL if it is none. */
static const char *
signal_name(const char *text)
{
    g_autofree char *upper = g_ascii_strup(text, -1);
    guint64 number = ws_signal_from_name(upper + (g_str_has_prefix(upper, "SIG") ? 3 : 0));
    if (number == 0)
        g_ascii_string_to_unsigned(text, 10, 1, NSIG - 1, &number, NULL);
    return number != 0 ? sigabbrev_np((int)number) : NULL;
}

static gboolean
run_kill(WsCli *cli, const Flags *flags, GError **error)
{
    const char *name = flags->signal != NULL ? signal_name(flags->signal) : NULL;
    if (flags->signal != NULL && name == NULL)
        return ws_fail_usage(error, "--signal: \"%s\" is not a signal such as TERM or 15",
                             flags->signal);
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "signal", name);
    return ws_cli_print(cli, call_job(cli, "POST", "/kill", body, error), NULL);
}

static const struct {
    const char *name;
    gboolean (*run)(WsCli *cli, const Flags *flags, GError **error);
    const char *flags[4];
    int failure_status;
} actions[] = {
    {"list", run_list, {NULL}, WS_EXIT_FAILED},
    {"logs", run_logs, {"offset", "tail", "follow"}, WS_EXIT_FAILED},
    {"attach", run_attach, {"offset", "tail", "eof"}, WS_STATUS_OWN_FAILURE},
    {"wait", run_wait, {"timeout"}, WS_STATUS_OWN_FAILURE},
    {"kill", run_kill, {"signal"}, WS_EXIT_FAILED},
};

static gboolean
check_flags(const GOptionEntry *option, const char *action, const char *const *allowed,
            GError **error)
{
    for (; option->long_name != NULL; option++) {
        gboolean is_given = option->arg == G_OPTION_ARG_NONE ? *(gboolean *)option->arg_data
                                                             : *(char **)option->arg_data != NULL;
        if (is_given && !g_strv_contains(allowed, option->long_name))
            return ws_fail_usage(error, "`%s` does not take --%s", action, option->long_name);
    }
    return TRUE;
}

static gboolean
check_position(const Flags *flags, GError **error)
{
    if (flags->offset != NULL && flags->tail != NULL)
        return ws_fail_usage(error, "give either --offset or --tail");
    const char *count = flags->tail != NULL ? flags->tail : flags->offset;
    return count == NULL || g_ascii_string_to_unsigned(count, 10, 0, WS_MAX_OFFSET, NULL, NULL) ||
           ws_fail_usage(error, "%s: \"%s\" is not a whole number, from 0",
                         flags->tail != NULL ? "--tail" : "--offset", count);
}

gboolean
ws_command_job(WsCli *cli, GError **error)
{
    g_auto(Flags) flags = {0};
    const GOptionEntry options[] = {
        {"offset", 0, 0, G_OPTION_ARG_FILENAME, &flags.offset,
         "For logs and attach: start at this byte", "N"},
        {"tail", 'n', 0, G_OPTION_ARG_FILENAME, &flags.tail,
         "For logs and attach: start with the last N lines", "N"},
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &flags.follows,
         "For logs: go on until it ends; JSON is then an object on each line", NULL},
        {"eof", 0, 0, G_OPTION_ARG_NONE, &flags.passes_end,
         "For attach: close the job's stdin when this one ends", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &flags.timeout,
         "For wait: then give up, and leave it running", "DURATION"},
        {"signal", 's', 0, G_OPTION_ARG_FILENAME, &flags.signal,
         "For kill: only send this; default: TERM, then KILL", "SIGNAL"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 2, 3, WS_REST_NONE, error))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (!g_str_equal(cli->arguments[0], actions[i].name))
            continue;
        cli->failure_status = actions[i].failure_status;
        return check_flags(options, actions[i].name, actions[i].flags, error) &&
               check_position(&flags, error) && actions[i].run(cli, &flags, error);
    }
    return ws_fail_usage(error, "\"%s\" is not list, logs, attach, wait or kill",
                         cli->arguments[0]);
}
