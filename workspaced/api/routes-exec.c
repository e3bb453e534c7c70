/* A command over plain HTTP, for a client that has no WebSocket. */
#include <string.h>

#include "common/fd.h"
#include "common/session-wire.h"
#include "common/text.h"
#include "workspaced/api/describe.h"
#include "workspaced/api/routes.h"
#include "workspaced/core/live-session.h"

#define MAX_KEPT (1024 * 1024)
#define HANG_UP_GRACE_MS 2000

typedef struct {
    WsRequest *request;
    gboolean is_streaming;
    json_object *notices;
    GByteArray *kept[3]; /* these two are by lane */
    guint64 sizes[3];
} Exec;

static void
exec_clear(Exec *exec)
{
    json_object_put(exec->notices);
    g_byte_array_unref(exec->kept[WS_LANE_STDOUT]);
    g_byte_array_unref(exec->kept[WS_LANE_STDERR]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exec, exec_clear)

/* A caller that takes events gets the warnings of a start as those. */
static void
keep_warning(const WsProgressEvent *event, gpointer notices)
{
    if (event->kind != WS_PROGRESS_WARNING || json_object_array_length(notices) > 0)
        return;
    g_autofree char *text = g_strconcat("warning: ", event->text, NULL);
    json_object_array_add(notices, ws_json_new_string(text));
}

/* Empties @bytes. */
static gboolean
pass_on(Exec *exec, WsLane lane, GByteArray *bytes, GError **error)
{
    GByteArray *kept = exec->kept[lane];
    exec->sizes[lane] += bytes->len;
    if (!exec->is_streaming)
        g_byte_array_append(kept, bytes->data, MIN(bytes->len, MAX_KEPT - kept->len));
    else if (bytes->len > 0 &&
             !ws_request_send_line(exec->request, ws_describe_chunk(lane, bytes->data, bytes->len),
                                   error))
        return FALSE;
    g_byte_array_set_size(bytes, 0);
    return TRUE;
}

/* Time in which a slow caller holds the output back does not count against the guest. */
static gboolean
attend(Exec *exec, WsLiveSession *session, WsCallStep *step, guint64 timeout_ms, GError **error)
{
    gint64 deadline_us =
        timeout_ms > 0 ? ws_deadline_in((gint64)timeout_ms + WS_TIMEOUT_GRACE_MS) : WS_FOREVER;
    while (!step->is_over) {
        g_autoptr(GError) failure = NULL;
        if (!ws_live_session_step(session, step, deadline_us, &failure) &&
            failure->code != WS_ERROR_TIMED_OUT) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        gint64 now_us = g_get_monotonic_time();
        if (!pass_on(exec, WS_LANE_STDOUT, step->output, error) ||
            !pass_on(exec, WS_LANE_STDERR, step->errors, error))
            return FALSE;
        if (!step->is_over && (failure != NULL || now_us >= deadline_us)) {
            step->is_over = TRUE;
            step->ending = (WsExit){WS_STATUS_TIMED_OUT, 0, TRUE};
            ws_live_session_settle(session, step->ending);
        } else if (timeout_ms > 0) {
            deadline_us += g_get_monotonic_time() - now_us;
        }
    }
    return TRUE;
}

/* As any string of the API, but it may hold NULs. */
static json_object *
new_text(const GByteArray *bytes)
{
    g_autoptr(GString) raw = g_string_new_len((const char *)bytes->data, bytes->len);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = raw->str; at <= raw->str + raw->len; at += strlen(at) + 1) {
        g_autofree char *stretch = ws_text_encode(at);
        g_string_append_len(text, stretch, (gssize)strlen(stretch) + 1);
    }
    return json_object_new_string_len(text->str, (int)text->len - 1);
}

static json_object *
describe_result(const Exec *exec, const WsLiveSession *session, const WsExit *ending)
{
    json_object *result = json_object_new_object();
    ws_json_set_int(result, "status", ending->status);
    ws_json_set_string(result, "signal", sigabbrev_np(ending->signal));
    ws_json_set_bool(result, "timed_out", ending->timed_out);
    g_auto(GStrv) blocked = ws_live_session_blocked(session);
    for (GStrv line = blocked; *line != NULL; line++)
        json_object_array_add(exec->notices, ws_json_new_string(*line));
    json_object_object_add(result, "notices", json_object_get(exec->notices));
    ws_json_set_int(result, "stdout_size", (gint64)exec->sizes[WS_LANE_STDOUT]);
    ws_json_set_int(result, "stderr_size", (gint64)exec->sizes[WS_LANE_STDERR]);
    if (exec->is_streaming)
        return result;
    json_object_object_add(result, "stdout", new_text(exec->kept[WS_LANE_STDOUT]));
    json_object_object_add(result, "stderr", new_text(exec->kept[WS_LANE_STDERR]));
    ws_json_set_bool(result, "truncated",
                     MAX(exec->sizes[WS_LANE_STDOUT], exec->sizes[WS_LANE_STDERR]) > MAX_KEPT);
    return result;
}

json_object *
ws_route_exec(WsRequest *request, GError **error)
{
    g_auto(WsSessionSpec) spec = {.kind = WS_SESSION_PROGRAM, .is_attended = TRUE};
    g_autoptr(GBytes) input = ws_json_read_base64(&request->body, "stdin");
    if (!ws_request_read_command(request, &spec, error))
        return NULL;
    guint64 timeout_ms = spec.timeout_ms;
    g_auto(Exec) exec = {request, request->task.progress != NULL, json_object_new_array(),
                         .kept = {NULL, g_byte_array_new(), g_byte_array_new()}};
    WsProgress warnings = {keep_warning, exec.notices};
    WsTask task = request->task;
    task.progress = exec.is_streaming ? task.progress : &warnings;
    g_autoptr(WsLiveSession) session = ws_live_session_open(&task, request->name, &spec, error);
    if (session == NULL)
        return NULL;

    g_autoptr(GByteArray) output = g_byte_array_new();
    g_autoptr(GByteArray) errors = g_byte_array_new();
    WsCallStep step = {.is_input_last = TRUE, .output = output, .errors = errors};
    step.input = g_bytes_get_data(input, &step.input_size);
    if (attend(&exec, session, &step, timeout_ms, error))
        return describe_result(&exec, session, &step.ending);
    ws_live_session_end(session, HANG_UP_GRACE_MS);
    return NULL;
}
