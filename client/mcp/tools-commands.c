/* The tools exec, job and kill. Every command is a job, in the foreground too: the daemon then
 * keeps its output for paging, the guest enforces its timeout even if this process is killed, and
 * ending it reaches all that it started. */
#include "client/cli/print.h"
#include "client/mcp/denials.h"
#include "client/mcp/job-view.h"
#include "client/mcp/tools.h"
#include "common/fd.h"
#include "common/job.h"
#include "common/session-wire.h"

#define DEFAULT_TIMEOUT_S 120
#define MAX_TIMEOUT_S (24 * 60 * 60)
#define GLANCE_MS 2000

static json_object *
ask_job(WsMcpCall *call, const char *method, const char *id, const char *action, json_object *body,
        GError **error)
{
    /* This also keeps ".." out of the path. */
    if (ws_job_number(id) == 0 && !g_str_equal(id, WS_JOB_SETUP) &&
        !g_str_equal(id, WS_JOB_ENTRYPOINT))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "\"%.100s\" is no job's id; call job with none to list them", id);
    g_autofree char *suffix = g_strconcat("/jobs/", id, action, NULL);
    return ws_mcp_ask(call, method, suffix, body, error);
}

static json_object *
start_in(WsMcpCall *call, const char *shell, gint64 timeout_s, GError **error)
{
    WsSessionSpec spec = {
        .argv = (GStrv)(const char *[]){shell, "-c", ws_mcp_text(call, "command"), NULL},
        .user = (char *)ws_mcp_text(call, "user"),
        .folder = (char *)ws_mcp_text(call, "cwd"),
        .timeout_ms = timeout_s * 1000,
    };
    g_autoptr(json_object) body = ws_session_command_to_json(&spec);
    return ws_mcp_ask(call, "POST", "/jobs", body, error);
}

/* Hanging up on the request itself could leave a job whose id nobody knows, so that is not
 * cancelled. The workspace runs by then, which makes it brief. */
static json_object *
start(WsMcpCall *call, gint64 timeout_s, GError **error)
{
    g_autoptr(WsLock) lock = ws_mcp_enter(call, error);
    if (lock == NULL)
        return NULL;
    if (g_cancellable_is_cancelled(call->cancellable))
        return ws_fail_null(error, WS_ERROR_CANCELLED, "the command was cancelled");
    ws_client_set_cancellable(call->cli.client, NULL);
    g_autoptr(GError) failure = NULL;
    json_object *job = start_in(call, "bash", timeout_s, &failure);
    /* After most other failures it is not certain that nothing has run. */
    if (job == NULL && strstr(failure->message, "cannot run bash: ") != NULL)
        job = start_in(call, "/bin/sh", timeout_s, error);
    else if (job == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    if (job != NULL) {
        g_autoptr(json_object) end = json_object_new_object();
        ws_json_set_bool(end, "eof", TRUE);
        /* This fails if it has ended already. */
        json_object_put(ask_job(call, "POST", ws_member_text(job, "id"), "/input", end, NULL));
    }
    ws_client_set_cancellable(call->cli.client, call->cancellable);
    return job;
}

/* Gives the job once it has ended, or as it is at @deadline_us. */
static json_object *
await(WsMcpCall *call, const char *id, gint64 deadline_us, GError **error)
{
    const WsProgress *progress = ws_meter_progress(call->cli.meter);
    for (gint64 left_ms; (left_ms = (deadline_us - g_get_monotonic_time()) / 1000) > 0;) {
        g_autoptr(json_object) body = json_object_new_object();
        ws_json_set_int(body, "timeout_ms",
                        MIN(left_ms, call->wants_progress ? GLANCE_MS : WS_MAX_TIMEOUT_MS));
        g_autoptr(GError) failure = NULL;
        json_object *job = ask_job(call, "POST", id, "/wait", body, &failure);
        if (job != NULL)
            return job;
        if (!g_error_matches(failure, WS_ERROR, WS_ERROR_TIMED_OUT)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_autofree char *line = ws_job_last_line(call, id);
        ws_progress_step(progress, "Job %s%s%s", id, *line != '\0' ? ": " : " is running", line);
    }
    return ask_job(call, "GET", id, "", NULL, error);
}

/* From @offset, or both ends if that is negative. The state comes first, where nothing that the
 * command prints can pass for it. */
static gboolean
show(WsMcpCall *call, json_object *job, gint64 offset, GError **error)
{
    g_autofree char *state = ws_job_describe_state(job);
    g_string_append_printf(call->out, "%s.\n", state);
    return offset >= 0 ? ws_job_view_from(call, job, offset, error)
                       : ws_job_view_ends(call, job, error);
}

static gboolean
abandon(WsMcpCall *call, const char *id, GError **error)
{
    ws_client_set_cancellable(call->cli.client, NULL);
    g_autoptr(json_object) job = ask_job(call, "POST", id, "/kill", NULL, error);
    return job != NULL && ws_fail(error, WS_ERROR_CANCELLED, "job %s was cancelled", id);
}

static gboolean
see_through(WsMcpCall *call, const char *id, GPtrArray *earlier_denials, GError **error)
{
    g_autoptr(json_object) job = await(call, id, G_MAXINT64, error);
    if (job == NULL && g_cancellable_is_cancelled(call->cancellable)) {
        g_clear_error(error);
        return abandon(call, id, error);
    }
    if (job == NULL) {
        g_string_printf(call->out,
                        "The command may still run, as job %s; look before repeating it.", id);
        return FALSE;
    }
    if (!show(call, job, -1, error))
        return FALSE;
    ws_denials_describe(call, job, earlier_denials);
    if (ws_member_flag(job, "timed_out"))
        return ws_fail(
            error, WS_ERROR_TIMED_OUT,
            "the command took too long; give it more timeout_seconds, or set background");
    return g_str_equal(ws_member_text(job, "state"), "exited") ||
           ws_fail(error, WS_ERROR_FAILED, "the command did not finish; run it again if need be");
}

static gboolean
execute(WsMcpCall *call, GError **error)
{
    gboolean is_background = ws_mcp_flag(call, "background");
    gint64 timeout_s =
        ws_mcp_number(call, "timeout_seconds", is_background ? 0 : DEFAULT_TIMEOUT_S);
    g_autoptr(GPtrArray) denials = ws_denials_read(call);
    g_autoptr(json_object) job = start(call, timeout_s, error);
    if (job == NULL)
        return FALSE;
    const char *id = ws_member_text(job, "id");
    if (g_cancellable_is_cancelled(call->cancellable))
        return abandon(call, id, error);
    if (!is_background)
        return see_through(call, id, denials, error);
    g_string_printf(call->out,
                    "Job %s is running. Call job to read its output or wait for it, and kill to "
                    "end it.",
                    id);
    return TRUE;
}

static gboolean
list_jobs(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) jobs = ws_mcp_ask(call, "GET", "/jobs", NULL, error);
    if (jobs == NULL)
        return FALSE;
    for (gsize i = json_object_array_length(jobs); i-- > 0;) {
        json_object *job = json_object_array_get_idx(jobs, i);
        g_autofree char *state = ws_job_describe_state(job);
        g_autofree char *command = ws_print_field(job, "command");
        g_string_append_printf(call->out, "%s: %s\n", state, command);
    }
    if (call->out->len == 0)
        g_string_append(call->out, "There are no jobs.");
    return TRUE;
}

static gboolean
read_job(WsMcpCall *call, GError **error)
{
    const char *id = ws_mcp_text(call, "job");
    gint64 wait_s = ws_mcp_number(call, "wait_seconds", 0);
    gint64 offset = ws_mcp_number(call, "offset", -1);
    if (id == NULL && (wait_s > 0 || offset >= 0))
        return ws_fail(error, WS_ERROR_INVALID,
                       "say which job; with no arguments, they are listed");
    if (id == NULL)
        return list_jobs(call, error);
    g_autoptr(json_object) job = await(call, id, ws_deadline_in(wait_s * 1000), error);
    if (job == NULL || !show(call, job, offset, error))
        return FALSE;
    if (offset < 0)
        ws_denials_describe(call, job, NULL);
    return TRUE;
}

static gboolean
kill_job(WsMcpCall *call, GError **error)
{
    g_autoptr(json_object) job =
        ask_job(call, "POST", ws_mcp_text(call, "job"), "/kill", NULL, error);
    if (job == NULL)
        return FALSE;
    g_autofree char *state = ws_job_describe_state(job);
    g_string_printf(call->out, "%s.", state);
    return TRUE;
}

const WsTool ws_command_tools[] = {
    {"exec",
     "Run a command",
     "Run a shell command in the workspace, and give its exit status and its output, stdout and "
     "stderr together. It runs in a new bash (sh if there is none), with no terminal and an empty "
     "stdin; files persist between calls, but cd and variables do not. Of a long output you get "
     "both ends, and the job tool reads the rest. Set background for servers and long builds.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_DESTROYS | WS_TOOL_REACHES_OUT,
     execute,
     {{"command", WS_PARAMETER_TEXT, "The command line, or a script", .is_required = TRUE},
      {"cwd", WS_PARAMETER_TEXT, .description = "Where to run it. Default: the workspace folder"},
      {"user", WS_PARAMETER_TEXT,
       .description = "As whom, such as root. Default: the workspace's user"},
      {"timeout_seconds", WS_PARAMETER_NUMBER,
       "Then it is killed, with all that it started. Default: " G_STRINGIFY(
           DEFAULT_TIMEOUT_S) ", and none in the background",
       .min = 1, .max = MAX_TIMEOUT_S},
      {"background", WS_PARAMETER_FLAG, .description = "Give a job's id at once, and let it run"}}},
    {"job",
     "Read or wait for a job",
     "Give the state and the output of a command that exec started, and wait for its end if asked. "
     "With no job, list them. The job \"" WS_JOB_SETUP "\" has the output of the set-up.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_READS,
     read_job,
     {{"job", WS_PARAMETER_NAME, .description = "Its id"},
      {"offset", WS_PARAMETER_NUMBER,
       "Read on from this byte of the output. Default: its start and its end",
       .max = (gint64)1 << 50},
      {"wait_seconds", WS_PARAMETER_NUMBER,
       "First wait up to this long for it to end; it is not killed. Default: 0",
       .max = MAX_TIMEOUT_S}}},
    {"kill",
     "End a job",
     "End a background job with all that it started: by SIGTERM, and after 5 seconds by SIGKILL.",
     WS_TOOL_ON_WORKSPACE | WS_TOOL_DESTROYS,
     kill_job,
     {{"job", WS_PARAMETER_NAME, "Its id", .is_required = TRUE}}},
    {0},
};
