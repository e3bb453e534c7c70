#include "workspaced/api/describe.h"

#include "workspaced/history/audit/audit.h"

json_object *
ws_describe_entry(const WsEntry *entry)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", entry->name);
    ws_json_set_string(object, "type", ws_entry_type_name(entry));
    ws_json_set_int(object, "mode", entry->mode & 07777);
    ws_json_set_int(object, "uid", entry->uid);
    ws_json_set_int(object, "gid", entry->gid);
    ws_json_set_int(object, "size", (gint64)entry->size);
    ws_json_set_time(object, "modified", entry->mtime_s);
    ws_json_set_string(object, "target", entry->link_target);
    return object;
}

json_object *
ws_describe_chunk(WsLane lane, const guint8 *bytes, gsize size)
{
    g_autofree char *text = g_base64_encode(bytes, size);
    json_object *chunk = json_object_new_object();
    ws_json_set_string(chunk, "stream", lane == WS_LANE_STDERR ? "stderr" : "stdout");
    json_object_object_add(chunk, "base64", json_object_new_string(text));
    return chunk;
}

json_object *
ws_describe_change(const WsChange *change)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "change", ws_change_kind_name(change->kind));
    ws_json_set_string(object, "path", change->path);
    ws_json_set_bool(object, "folder", change->is_folder);
    return object;
}

json_object *
ws_describe_changes(const GPtrArray *changes, guint limit)
{
    json_object *array = json_object_new_array();
    for (guint i = 0; i < MIN(changes->len, limit); i++)
        json_object_array_add(array, ws_describe_change(changes->pdata[i]));
    return array;
}

json_object *
ws_describe_findings(const GPtrArray *findings)
{
    json_object *array = json_object_new_array();
    for (guint i = 0; findings != NULL && i < findings->len; i++) {
        const WsAuditFinding *finding = findings->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "path", finding->path);
        ws_json_set_string(object, "rule", finding->rule);
        ws_json_set_string(object, "why", finding->why);
        ws_json_set_string(object, "change", ws_change_kind_name(finding->kind));
        if (finding->checkpoint != NULL) {
            ws_json_set_int(object, "checkpoint", finding->checkpoint->number);
            ws_describe_label(object, finding->checkpoint);
            ws_json_set_bool(object, "packaged", finding->is_packaged);
            ws_json_set_int(object, "count", finding->count);
        }
        json_object_array_add(array, object);
    }
    return array;
}

void
ws_json_set_number(json_object *object, const char *key, gint64 number)
{
    json_object_object_add(object, key, number != 0 ? json_object_new_int64(number) : NULL);
}

void
ws_describe_label(json_object *object, const WsCheckpoint *checkpoint)
{
    ws_json_set_string(object, "message", checkpoint->message);
    ws_json_set_string(object, "command", checkpoint->command);
    ws_json_set_int(object, "absorbed", checkpoint->absorbed);
}
