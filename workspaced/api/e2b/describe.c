#include "workspaced/api/e2b/describe.h"

#include <sys/stat.h>

#include "workspaced/access/sandbox-tokens.h"

/* By this the SDKs choose what they may ask for. */
#define AGENT_VERSION "0.6.4"

/* The SDKs make host names of it. With none they would use E2B's own, and send data there. */
#define DOMAIN "not-supported.invalid"

/* 9999-12-31, which every SDK can still read. */
#define LAST_TIME_US (G_GINT64_CONSTANT(253402214400) * G_USEC_PER_SEC)

static void
set_time(json_object *object, const char *key, gint64 time_us)
{
    time_us = CLAMP(time_us, 0, LAST_TIME_US);
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(time_us / G_USEC_PER_SEC);
    g_autoptr(GDateTime) time = g_date_time_add(second, time_us % G_USEC_PER_SEC);
    g_autofree char *text = g_date_time_format_iso8601(time);
    ws_json_set_string(object, key, text);
}

static void
set_id(const WsE2bCall *call, json_object *object, const char *key, const WsRecord *record)
{
    g_autofree char *id = ws_name_relative(call->caller->user, record->name);
    ws_json_set_string(object, key, id);
}

const char *
ws_e2b_state_of(const WsRecord *record)
{
    return ws_state_has_machine(record->state) ? "running" : "paused";
}

static void
describe_origin(json_object *object, const WsSandbox *sandbox)
{
    ws_json_set_string(object, "templateID", sandbox->template);
    set_time(object, "startedAt", sandbox->created_ms * 1000);
    json_object *metadata = json_object_new_object();
    for (GStrv pair = sandbox->metadata; pair != NULL && *pair != NULL; pair += 2)
        ws_json_set_string(metadata, pair[0], pair[1]);
    json_object_object_add(object, "metadata", metadata);
    json_object *lifecycle = json_object_new_object();
    ws_json_set_string(lifecycle, "onTimeout",
                       sandbox->on_timeout == WS_ON_TIMEOUT_DELETE ? "kill" : "pause");
    ws_json_set_bool(lifecycle, "autoResume", sandbox->wakes_on_use);
    json_object_object_add(object, "lifecycle", lifecycle);
}

json_object *
ws_e2b_describe_sandbox(const WsE2bCall *call, const WsRecord *record, const WsSandbox *sandbox)
{
    const WsOrder *order = record->order;
    const WsSandbox ordinary = {record->created * 1000, .template = ""};
    json_object *object = json_object_new_object();
    set_id(call, object, "sandboxID", record);
    ws_json_set_string(object, "clientID", "workspaced");
    ws_json_set_string(object, "envdVersion", AGENT_VERSION);
    ws_json_set_string(object, "domain", DOMAIN);
    ws_json_set_string(object, "state", ws_e2b_state_of(record));
    describe_origin(object, sandbox != NULL ? sandbox : &ordinary);
    set_time(object, "endAt", order->expires_ms != 0 ? order->expires_ms * 1000 : LAST_TIME_US);
    ws_json_set_int(object, "cpuCount", order->cpus);
    ws_json_set_int(object, "memoryMB", (gint64)(order->memory >> 20));
    ws_json_set_int(object, "diskSizeMB", (gint64)(order->disk >> 20));
    return object;
}

json_object *
ws_e2b_describe_open_sandbox(const WsE2bCall *call, const WsRecord *record,
                             const WsSandbox *sandbox, GError **error)
{
    g_autofree char *token = ws_sandbox_token_new(call->secret, record->id, error);
    json_object *object = token != NULL ? ws_e2b_describe_sandbox(call, record, sandbox) : NULL;
    if (object != NULL)
        ws_json_set_string(object, "envdAccessToken", token);
    return object;
}

json_object *
ws_e2b_describe_snapshot(const WsE2bCall *call, const WsRecord *record, const WsSandbox *snapshot)
{
    json_object *object = json_object_new_object();
    set_id(call, object, "snapshotID", record);
    ws_json_set_strv(object, "names", (const char *[]){snapshot->alias, NULL});
    return object;
}

static void
set_permissions(json_object *object, const WsFileInfo *info)
{
    char text[] = "-rwxrwxrwx";
    if (info->type == WS_FILE_FOLDER || info->type == WS_FILE_LINK)
        text[0] = info->type == WS_FILE_FOLDER ? 'd' : 'L';
    for (guint bit = 0; bit < 9; bit++) {
        if ((info->mode & (S_IRUSR >> bit)) == 0)
            text[1 + bit] = '-';
    }
    ws_json_set_string(object, "permissions", text);
    ws_json_set_int(object, "mode", info->mode & ACCESSPERMS);
}

/* The SDKs leave out an entry that is neither a file nor a folder. */
json_object *
ws_e2b_describe_entry(const WsFileInfo *info)
{
    g_autofree char *name = g_path_get_basename(info->path);
    g_autofree char *size = g_strdup_printf("%" G_GUINT64_FORMAT, MIN(info->size, G_MAXINT64));
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", name);
    ws_json_set_string(object, "path", info->path);
    ws_json_set_string(object, "type",
                       info->target_type == WS_FILE_FOLDER ? "FILE_TYPE_DIRECTORY"
                                                           : "FILE_TYPE_FILE");
    ws_json_set_string(object, "size", size);
    set_permissions(object, info);
    ws_json_set_string(object, "owner", info->owner);
    ws_json_set_string(object, "group", info->group);
    set_time(object, "modifiedTime", info->modified_us);
    if (info->type == WS_FILE_LINK) {
        ws_json_set_bool(object, "isSymlink", TRUE);
        ws_json_set_string(object, "symlinkTarget", info->target);
    }
    return object;
}
