#include "common/session-wire.h"
#include "common/units.h"
#include "workspaced/access/dismissal.h"
#include "workspaced/api/describe.h"
#include "workspaced/api/idempotency.h"
#include "workspaced/api/paging.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/jobs.h"

#define MAX_WAIT_MS (60 * 1000)

static json_object *
describe_job(const WsJob *job)
{
    json_object *object = json_object_new_object();
    gboolean has_exited = job->state == WS_JOB_EXITED;
    ws_json_set_string(object, "id", job->id);
    ws_json_set_string(object, "command", job->command);
    ws_json_set_string(object, "state", ws_job_state_name(job->state));
    json_object_object_add(object, "status",
                           has_exited ? json_object_new_int(job->ending.status) : NULL);
    ws_json_set_string(object, "signal", has_exited ? sigabbrev_np(job->ending.signal) : NULL);
    ws_json_set_bool(object, "timed_out", has_exited && job->ending.timed_out);
    ws_json_set_bool(object, "tty", job->has_terminal);
    /* In a service, the agent's process is only Docker's client. */
    json_object_object_add(
        object, "pid", job->pid != 0 && job->mark == NULL ? json_object_new_int64(job->pid) : NULL);
    ws_json_set_time(object, "started", job->started_us / G_USEC_PER_SEC);
    if (job->state == WS_JOB_RUNNING)
        ws_json_set_string(object, "ended", NULL);
    else
        ws_json_set_time(object, "ended", job->ended_us / G_USEC_PER_SEC);
    ws_json_set_int(object, "size", (gint64)job->size);
    return object;
}

/* Frees @job, which is NULL after a failure. */
static json_object *
answer_with(WsJob *job)
{
    g_autoptr(WsJob) owned = job;
    return owned != NULL ? describe_job(owned) : NULL;
}

static json_object *
start_job(WsRequest *request, GError **error)
{
    WsJsonReader *body = &request->body;
    g_auto(WsSessionSpec) spec = {.kind = WS_SESSION_PROGRAM};
    spec.has_terminal = ws_json_read_bool(body, "tty", FALSE);
    spec.columns = ws_json_read_int(body, "columns", 0, G_MAXUINT16, 80);
    spec.rows = ws_json_read_int(body, "rows", 0, G_MAXUINT16, 24);
    if (!ws_request_read_command(request, &spec, error))
        return NULL;
    g_autoptr(WsJob) job = ws_job_start(&request->task, request->name, &spec, error);
    return job != NULL && ws_dismissal_note_job(request->api->core, request->caller->user,
                                                request->name, job->id, error)
               ? describe_job(job)
               : NULL;
}

json_object *
ws_route_job_start(WsRequest *request, GError **error)
{
    return ws_make_item_once(request, start_job, ws_route_job_status, error);
}

/* As in the book: the set-up, the entrypoint, then those with a number. */
static char *
key_of_job(gconstpointer item)
{
    const char *id = ((const WsJob *)item)->id;
    return g_strdup_printf(WS_KEY_NUMBER " %d", (gint64)ws_job_number(id),
                           !g_str_equal(id, WS_JOB_SETUP));
}

json_object *
ws_route_job_list(WsRequest *request, GError **error)
{
    g_autoptr(GPtrArray) jobs = ws_job_list(&request->task, request->name, error);
    if (jobs == NULL || !ws_page_cut(request, jobs, key_of_job, error))
        return NULL;
    json_object *array = json_object_new_array();
    for (guint i = 0; i < jobs->len; i++)
        json_object_array_add(array, describe_job(jobs->pdata[i]));
    return array;
}

json_object *
ws_route_job_status(WsRequest *request, GError **error)
{
    return answer_with(ws_job_find(&request->task, request->name, request->item, error));
}

static gboolean
read_position(const WsRequest *request, WsJobReading *reading, GError **error)
{
    g_autofree char *offset = ws_request_parameter(request, "offset");
    g_autofree char *tail = ws_request_parameter(request, "tail");
    if (offset != NULL && tail != NULL)
        return ws_fail(error, WS_ERROR_INVALID, "give either \"offset\" or \"tail\"");
    const char *count = tail != NULL ? tail : offset;
    reading->is_tail = tail != NULL;
    return count == NULL ||
           g_ascii_string_to_unsigned(count, 10, 0, WS_MAX_OFFSET, &reading->offset, NULL) ||
           ws_fail(error, WS_ERROR_INVALID, "\"%s\" must be a whole number, from 0",
                   tail != NULL ? "tail" : "offset");
}

static json_object *
describe_chunks(const WsOutput *output)
{
    json_object *chunks = json_object_new_array();
    const guint8 *at = output->bytes->data;
    for (guint i = 0; i < output->stretches->len; i++) {
        const WsStretch *stretch = &g_array_index(output->stretches, WsStretch, i);
        json_object_array_add(chunks, ws_describe_chunk(stretch->lane, at, stretch->size));
        at += stretch->size;
    }
    return chunks;
}

json_object *
ws_route_job_output(WsRequest *request, GError **error)
{
    WsJobReading reading = {.wait_ms = ws_request_flag(request, "wait") ? MAX_WAIT_MS : 0};
    if (!read_position(request, &reading, error))
        return NULL;
    g_auto(WsOutput) output = {0};
    guint64 dropped = 0;
    json_object *page = answer_with(ws_job_read(&request->task, request->name, request->item,
                                                &reading, &output, &dropped, error));
    if (page == NULL)
        return NULL;
    ws_json_set_int(page, "dropped", (gint64)dropped);
    ws_json_set_int(page, "offset", (gint64)output.offset);
    ws_json_set_int(page, "next_offset", (gint64)(output.offset + output.bytes->len));
    json_object_object_add(page, "chunks", describe_chunks(&output));
    return page;
}

json_object *
ws_route_job_input(WsRequest *request, GError **error)
{
    WsJsonReader *body = &request->body;
    g_autoptr(GBytes) bytes = ws_json_read_base64(body, "base64");
    WsJobInput input = {.is_last = ws_json_read_bool(body, "eof", FALSE)};
    input.columns = ws_json_read_int(body, "columns", 0, G_MAXUINT16, 0);
    input.rows = ws_json_read_int(body, "rows", 0, G_MAXUINT16, 24);
    if (!ws_request_check_body(request, error))
        return NULL;
    input.bytes = g_bytes_get_data(bytes, &input.size);
    if (input.size > WS_JOB_MAX_INPUT)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"base64\" must be up to 256 KiB");
    return answer_with(ws_job_write(&request->task, request->name, request->item, &input, error));
}

json_object *
ws_route_job_wait(WsRequest *request, GError **error)
{
    guint64 timeout_ms = ws_json_read_int(&request->body, "timeout_ms", 0, WS_MAX_TIMEOUT_MS, 0);
    if (!ws_request_check_body(request, error))
        return NULL;
    return answer_with(
        ws_job_wait(&request->task, request->name, request->item, timeout_ms, error));
}

json_object *
ws_route_job_kill(WsRequest *request, GError **error)
{
    g_autofree char *name = ws_json_read_string(&request->body, "signal");
    if (!ws_request_check_body(request, error))
        return NULL;
    int number = ws_signal_from_name(name);
    if (name != NULL && number == 0)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"signal\" must be a name such as \"TERM\"");
    return answer_with(ws_job_kill(&request->task, request->name, request->item, number, error));
}
