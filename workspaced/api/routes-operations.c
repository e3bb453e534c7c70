#include "common/fd.h"
#include "workspaced/api/describe.h"
#include "workspaced/api/monitoring.h"
#include "workspaced/api/routes.h"
#include "workspaced/backup/sender.h"
#include "workspaced/core/drain.h"
#include "workspaced/log.h"

json_object *
ws_route_health(WsRequest *request, GError **error)
{
    if (ws_request_refuse_events(request, error) &&
        ws_monitoring_send_health(request->api, request->reply, error))
        request->reply = NULL;
    return NULL;
}

json_object *
ws_route_metrics(WsRequest *request, GError **error)
{
    if (ws_request_refuse_events(request, error) &&
        ws_monitoring_send_metrics(request->api, request->reply, error))
        request->reply = NULL;
    return NULL;
}

static json_object *
describe_drained(const WsDrained *drained)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", drained->name);
    ws_json_set_bool(object, "was_running", drained->was_running);
    ws_json_set_string(object, "state",
                       drained->state < WS_STATE_COUNT ? ws_state_name(drained->state) : NULL);
    ws_json_set_number(object, "checkpoint", drained->checkpoint);
    ws_json_set_string(object, "warning", drained->warning);
    ws_json_set_string(object, "failure", drained->failure);
    return object;
}

json_object *
ws_route_daemon_drain(WsRequest *request, GError **error)
{
    WsApi *api = request->api;
    if (!ws_request_check_body(request, error))
        return NULL;
    if (!g_atomic_int_compare_and_exchange(&api->is_stopping, FALSE, TRUE))
        return ws_fail_null(error, WS_ERROR_UNAVAILABLE, "the daemon is stopping");
    ws_log(WS_LOG_INFO, &(WsLogFields){.user = request->caller->user}, "Draining");
    g_autoptr(GPtrArray) all = ws_drain(api->core, request->task.progress, error);
    if (all == NULL) {
        g_atomic_int_set(&api->is_stopping, FALSE);
        return NULL;
    }
    json_object *workspaces = json_object_new_array();
    for (guint i = 0; i < all->len; i++)
        json_object_array_add(workspaces, describe_drained(all->pdata[i]));
    json_object *object = json_object_new_object();
    json_object_object_add(object, "workspaces", workspaces);
    ws_reply_quit_after(request->reply, api->loop);
    return object;
}

static gboolean
send_bytes(const void *bytes, gsize size, gpointer reply, GError **error)
{
    ws_reply_write(reply, bytes, size);
    return ws_reply_await_room(reply, error);
}

json_object *
ws_route_backup(WsRequest *request, GError **error)
{
    WsApi *api = request->api;
    g_autofree char *upload = ws_json_read_string(&request->body, "held");
    if (!ws_request_refuse_events(request, error) || !ws_request_check_body(request, error))
        return NULL;
    ws_autofd int held =
        upload != NULL ? ws_uploads_take(api->uploads, request->caller->user, upload, error) : -1;
    if (upload != NULL && held < 0)
        return NULL;
    WsReply *reply = g_steal_pointer(&request->reply);
    ws_reply_begin(reply, "application/octet-stream", -1);
    WsBackupRequest wanted = {api->settings->path, held, send_bytes, reply};
    if (!ws_backup_send(api->core, &wanted, request->task.cancellable, error))
        ws_log(WS_LOG_ERROR, &(WsLogFields){.user = request->caller->user}, "A backup failed: %s",
               (*error)->message);
    ws_reply_end(reply, TRUE);
    return NULL;
}
