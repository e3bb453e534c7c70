#include "workspaced/api/routes.h"
#include "workspaced/core/history.h"

#define CHUNK_SIZE (256 * 1024)

static json_object *
describe_checkpoint(const WsCheckpoint *checkpoint, gint64 head)
{
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "id", checkpoint->number);
    json_object_object_add(object, "parent",
                           checkpoint->parent != 0 ? json_object_new_int64(checkpoint->parent)
                                                   : NULL);
    ws_json_set_string(object, "commit", checkpoint->commit);
    ws_json_set_string(object, "commit_state",
                       checkpoint->commit != NULL         ? "done"
                       : checkpoint->commit_error != NULL ? "failed"
                                                          : "pending");
    ws_json_set_string(object, "commit_error", checkpoint->commit_error);
    ws_json_set_int(object, "bytes_read", (gint64)checkpoint->bytes_read);
    ws_json_set_time(object, "time", checkpoint->time_us / G_USEC_PER_SEC);
    ws_json_set_string(object, "message", checkpoint->message);
    ws_json_set_strv(object, "tags", (const char *const *)checkpoint->tags);
    ws_json_set_bool(object, "latest", checkpoint->number == head);
    /* No operation marks a checkpoint yet. */
    ws_json_set_bool(object, "poisoned", FALSE);
    return object;
}

json_object *
ws_route_log(WsRequest *request, GError **error)
{
    g_autofree char *wait = ws_request_parameter(request, "wait");
    gint64 head = 0;
    g_autoptr(GPtrArray) checkpoints =
        ws_history_log(&request->task, request->name, g_strcmp0(wait, "true") == 0, &head, error);
    json_object *array = checkpoints != NULL ? json_object_new_array() : NULL;
    for (guint i = 0; checkpoints != NULL && i < checkpoints->len; i++)
        json_object_array_add(array, describe_checkpoint(checkpoints->pdata[i], head));
    return array;
}

json_object *
ws_route_checkpoint(WsRequest *request, GError **error)
{
    g_autofree char *message = ws_json_read_string(&request->body, "message");
    g_autofree char *tag = ws_json_read_string(&request->body, "tag");
    gint64 number = 0;
    if (!ws_request_check_body(request, error) ||
        !ws_history_checkpoint(&request->task, request->name, message, tag, &number, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "id", number);
    return object;
}

json_object *
ws_route_diff(WsRequest *request, GError **error)
{
    static const char *const kinds[] = {[WS_CHANGE_ADDED] = "added",
                                        [WS_CHANGE_MODIFIED] = "modified",
                                        [WS_CHANGE_DELETED] = "deleted"};
    g_autofree char *from = ws_request_parameter(request, "from");
    g_autofree char *to = ws_request_parameter(request, "to");
    g_auto(GStrv) paths = ws_request_parameters(request, "path");
    g_autoptr(GPtrArray) changes =
        ws_history_diff(&request->task, request->name, from, to != NULL ? to : WS_NOW,
                        (const char *const *)paths, error);
    json_object *array = changes != NULL ? json_object_new_array() : NULL;
    for (guint i = 0; changes != NULL && i < changes->len; i++) {
        const WsChange *change = changes->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "change", kinds[change->kind]);
        ws_json_set_string(object, "path", change->path);
        ws_json_set_bool(object, "folder", change->is_folder);
        json_object_array_add(array, object);
    }
    return array;
}

static const char *
type_name(guint32 mode)
{
    return S_ISREG(mode)    ? "file"
           : S_ISDIR(mode)  ? "folder"
           : S_ISLNK(mode)  ? "link"
           : S_ISFIFO(mode) ? "fifo"
           : S_ISSOCK(mode) ? "socket"
                            : "device";
}

static json_object *
describe_entries(const GPtrArray *entries)
{
    json_object *array = json_object_new_array();
    for (guint i = 0; i < entries->len; i++) {
        const WsEntry *entry = entries->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "name", entry->name);
        ws_json_set_string(object, "type", type_name(entry->mode));
        ws_json_set_int(object, "mode", entry->mode & 07777);
        ws_json_set_int(object, "uid", entry->uid);
        ws_json_set_int(object, "gid", entry->gid);
        ws_json_set_int(object, "size", (gint64)entry->size);
        ws_json_set_time(object, "modified", entry->mtime_s);
        ws_json_set_string(object, "target", entry->link_target);
        json_object_array_add(array, object);
    }
    return array;
}

static void
send_content(WsReply *reply, const WsShown *shown)
{
    ws_reply_begin(reply, "application/octet-stream", (gint64)shown->entry->size);
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    gssize count = -1;
    while (ws_reply_await_room(reply, NULL) &&
           (count = g_input_stream_read(shown->content, chunk, CHUNK_SIZE, NULL, NULL)) > 0)
        ws_reply_write(reply, chunk, count);
    ws_reply_end(reply, count == 0);
}

json_object *
ws_route_show(WsRequest *request, GError **error)
{
    g_autofree char *checkpoint = ws_request_parameter(request, "checkpoint");
    g_autofree char *path = ws_request_parameter(request, "path");
    if (checkpoint == NULL || path == NULL || request->task.progress != NULL)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "this route needs \"checkpoint\" and \"path\", and sends no events");
    g_autoptr(WsShown) shown =
        ws_history_show(&request->task, request->name, checkpoint, path, error);
    if (shown != NULL && shown->children != NULL)
        return describe_entries(shown->children);
    if (shown != NULL)
        send_content(g_steal_pointer(&request->reply), shown);
    return NULL;
}

json_object *
ws_route_rollback(WsRequest *request, GError **error)
{
    ws_json_require(&request->body, "checkpoint");
    g_autofree char *checkpoint = ws_json_read_string(&request->body, "checkpoint");
    gboolean no_cache = ws_json_read_bool(&request->body, "no_cache", FALSE);
    WsRollback rollback;
    if (!ws_request_check_body(request, error) ||
        !ws_history_rollback(&request->task, request->name, checkpoint, no_cache, &rollback, error))
        return NULL;
    json_object *object = json_object_new_object();
    ws_json_set_int(object, "id", rollback.target);
    ws_json_set_int(object, "left_behind", rollback.left_behind);
    return object;
}
