/* Listing processes, and what is sent to one. */
#include <signal.h>
#include <string.h>

#include "common/error.h"
#include "workspaced/api/e2b/connect.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/api/e2b/process.h"
#include "workspaced/core/jobs.h"

static json_object *
describe_process(const WsJob *job)
{
    g_auto(WsE2bProcess) process = ws_e2b_process_of(job);
    json_object *config = json_object_new_object();
    ws_json_set_string(config, "cmd", process.argv[0]);
    ws_json_set_strv(config, "args", (const char *const *)process.argv + 1);
    ws_json_set_pairs(config, "envs", (const char *const *)process.env);
    if (*process.folder != '\0')
        ws_json_set_string(config, "cwd", process.folder);
    json_object *object = ws_json_wrap("config", config);
    ws_json_set_int(object, "pid", job->pid);
    if (*process.tag != '\0')
        ws_json_set_string(object, "tag", process.tag);
    return object;
}

gboolean
ws_e2b_list_processes(WsE2bCall *call, GError **error)
{
    g_autoptr(GPtrArray) jobs = ws_job_list(&call->task, call->name, error);
    if (jobs == NULL)
        return FALSE;
    json_object *processes = json_object_new_array();
    for (guint i = 0; i < jobs->len; i++) {
        if (ws_e2b_process_is_listed(jobs->pdata[i]))
            json_object_array_add(processes, describe_process(jobs->pdata[i]));
    }
    call->result = ws_json_wrap("processes", processes);
    return TRUE;
}

/* Frees @job, which is NULL after a failure. */
static gboolean
acknowledge(WsE2bCall *call, WsJob *job)
{
    g_autoptr(WsJob) owned = job;
    if (call->result == NULL)
        call->result = json_object_new_object();
    return owned != NULL;
}

static gboolean
tell(WsE2bCall *call, const WsJob *job, const WsJobInput *input, GError **error)
{
    return acknowledge(call, ws_job_write(&call->task, call->name, job->id, input, error));
}

static GBytes *
read_input(WsJsonReader *request, GError **error)
{
    g_auto(WsJsonReader) input = ws_e2b_read_object(request, "input");
    g_autofree char *typed = ws_json_read_string(&input, "pty");
    g_autofree char *piped = ws_json_read_string(&input, "stdin");
    if (!ws_json_reader_finish(request, error) || !ws_json_reader_finish(&input, error))
        return NULL;
    return ws_connect_decode_bytes(typed != NULL ? typed : piped != NULL ? piped : "", error);
}

static gboolean
pass_on_input(WsE2bCall *call, const WsJob *job, WsJsonReader *request, GError **error)
{
    g_auto(WsE2bProcess) process = ws_e2b_process_of(job);
    if (!process.has_input)
        return ws_fail(error, WS_ERROR_INVALID,
                       "the command takes no input; start it with the option stdin");
    g_autoptr(GBytes) input = read_input(request, error);
    if (input == NULL)
        return FALSE;
    gsize size = 0;
    const guint8 *bytes = g_bytes_get_data(input, &size);
    gsize done = 0;
    do {
        WsJobInput piece = {bytes + done, .size = MIN(size - done, WS_JOB_MAX_INPUT)};
        if (!tell(call, job, &piece, error))
            return FALSE;
        done += piece.size;
    } while (done < size);
    return TRUE;
}

gboolean
ws_e2b_send_input(WsE2bCall *call, GError **error)
{
    g_autoptr(WsJob) job = ws_e2b_process_select(call, &call->body, error);
    return job != NULL && pass_on_input(call, job, &call->body, error);
}

/* All that is not data only keeps the stream alive. */
gboolean
ws_e2b_stream_input(WsE2bCall *call, GError **error)
{
    g_auto(WsJsonReader) start = ws_e2b_read_object(&call->body, "start");
    g_autoptr(WsJob) job = ws_e2b_process_select(call, &start, error);
    while (job != NULL) {
        g_autoptr(json_object) message = NULL;
        if (!ws_connect_receive(call->dialogue, call->unread, &message, error))
            return FALSE;
        if (message == NULL)
            return ws_connect_send(call->dialogue, json_object_new_object(), error);
        g_auto(WsJsonReader) event = ws_json_reader(message);
        g_auto(WsJsonReader) data = ws_e2b_read_object(&event, "data");
        if (!ws_json_reader_finish(&event, error) ||
            (data.object != NULL &&
             (!ws_e2b_call_load(call, error) || !ws_e2b_call_wake(call, error) ||
              !pass_on_input(call, job, &data, error))))
            return FALSE;
    }
    return FALSE;
}

gboolean
ws_e2b_close_input(WsE2bCall *call, GError **error)
{
    g_autoptr(WsJob) job = ws_e2b_process_select(call, &call->body, error);
    if (job != NULL && job->has_terminal)
        return ws_fail(error, WS_ERROR_INVALID, "a terminal's input has no end; send Ctrl-D");
    return job != NULL && tell(call, job, &(WsJobInput){.is_last = TRUE}, error);
}

gboolean
ws_e2b_resize(WsE2bCall *call, GError **error)
{
    g_auto(WsJsonReader) terminal = ws_e2b_read_object(&call->body, "pty");
    g_auto(WsJsonReader) size = ws_e2b_read_object(&terminal, "size");
    WsJobInput input = {.columns = ws_json_read_int(&size, "cols", 0, G_MAXUINT16, 0),
                        .rows = ws_json_read_int(&size, "rows", 0, G_MAXUINT16, 0)};
    g_autoptr(WsJob) job = ws_e2b_process_select(call, &call->body, error);
    return job != NULL && ws_json_reader_finish(&terminal, error) &&
           ws_json_reader_finish(&size, error) && tell(call, job, &input, error);
}

/* An enum comes by its name or by its number. */
static int
read_signal(WsJsonReader *body)
{
    const char *text = json_object_get_string(json_object_object_get(body->object, "signal"));
    if (g_strcmp0(text, "SIGNAL_SIGKILL") == 0 || g_strcmp0(text, "9") == 0)
        return SIGKILL;
    return g_strcmp0(text, "SIGNAL_SIGTERM") == 0 || g_strcmp0(text, "15") == 0 ? SIGTERM : 0;
}

/* One that was killed is no longer listed when this returns. */
gboolean
ws_e2b_signal(WsE2bCall *call, GError **error)
{
    const WsTask *task = &call->task;
    g_autoptr(WsJob) job = ws_e2b_process_select(call, &call->body, error);
    if (job == NULL)
        return FALSE;
    int signal = read_signal(&call->body);
    if (signal == 0)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "a signal other than SIGKILL or SIGTERM is not supported");
    return acknowledge(call, ws_job_kill(task, call->name, job->id, signal, error)) &&
           (signal != SIGKILL ||
            acknowledge(call, ws_job_wait(task, call->name, job->id, WS_ANSWER_TIMEOUT_MS, error)));
}
