#include "devcontainer/mount.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/names.h"

static const char *const kind_names[WS_MOUNT_KIND_COUNT] = {
    [WS_MOUNT_VOLUME] = "volume",
    [WS_MOUNT_BIND] = "bind",
    [WS_MOUNT_TMPFS] = "tmpfs",
    [WS_MOUNT_SYSTEM] = "system",
    [WS_MOUNT_DOCKER_SOCKET] = "docker-socket",
};

WsMount *
ws_mount_new(WsMountKind kind, const char *place, const char *target, gboolean is_read_only)
{
    WsMount *mount = g_new(WsMount, 1);
    *mount = (WsMount){kind, g_strdup(place), g_strdup(target), is_read_only};
    return mount;
}

WsMount *
ws_mount_copy(const WsMount *mount)
{
    return ws_mount_new(mount->kind, mount->place, mount->target, mount->is_read_only);
}

void
ws_mount_free(WsMount *mount)
{
    if (mount == NULL)
        return;
    g_free(mount->place);
    g_free(mount->target);
    g_free(mount);
}

const char *
ws_mount_kind_name(WsMountKind kind)
{
    g_assert(kind < WS_MOUNT_KIND_COUNT);
    return kind_names[kind];
}

GPtrArray *
ws_mounts_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)ws_mount_free);
}

WsMount *
ws_mounts_find(const GPtrArray *mounts, const char *target)
{
    for (guint i = 0; i < mounts->len; i++) {
        WsMount *mount = mounts->pdata[i];
        if (g_str_equal(mount->target, target))
            return mount;
    }
    return NULL;
}

/* A path sorts before all that lie below it. */
void
ws_mounts_take(GPtrArray *mounts, WsMount *mount)
{
    g_ptr_array_remove(mounts, ws_mounts_find(mounts, mount->target));
    guint index = mounts->len;
    while (index > 0 && strcmp(((WsMount *)mounts->pdata[index - 1])->target, mount->target) > 0)
        index--;
    g_ptr_array_insert(mounts, (int)index, mount);
}

gboolean
ws_is_system_place(const char *path)
{
    return ws_path_below(path, "/dev") != NULL || ws_path_below(path, "/proc") != NULL ||
           ws_path_below(path, "/sys") != NULL || ws_path_below(path, "/lib/modules") != NULL;
}

json_object *
ws_mount_to_json(const WsMount *mount)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "kind", ws_mount_kind_name(mount->kind));
    ws_json_set_string(object, "place", mount->place);
    ws_json_set_string(object, "target", mount->target);
    ws_json_set_bool(object, "read_only", mount->is_read_only);
    return object;
}

static gboolean
has_allowed_place(const WsMount *mount)
{
    const char *place = mount->place;
    switch (mount->kind) {
    case WS_MOUNT_VOLUME:
    case WS_MOUNT_BIND:
        return place != NULL && ws_is_source_path(place) && !g_str_equal(place, ".");
    case WS_MOUNT_SYSTEM:
        return place != NULL && ws_is_normal_path(place) && ws_is_system_place(place);
    case WS_MOUNT_TMPFS:
    case WS_MOUNT_DOCKER_SOCKET:
        return place == NULL;
    default:
        return FALSE;
    }
}

WsMount *
ws_mount_from_json(json_object *object, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    ws_json_require(&reader, "target");
    g_autofree char *kind = ws_json_read_string(&reader, "kind");
    g_autoptr(WsMount) mount = g_new0(WsMount, 1);
    while (mount->kind < WS_MOUNT_KIND_COUNT && g_strcmp0(kind_names[mount->kind], kind) != 0)
        mount->kind++;
    mount->place = ws_json_read_string(&reader, "place");
    mount->target = ws_json_read_string(&reader, "target");
    mount->is_read_only = ws_json_read_bool(&reader, "read_only", FALSE);
    if (!ws_json_reader_finish(&reader, error))
        return NULL;
    if (!has_allowed_place(mount) || !ws_is_normal_path(mount->target) ||
        g_str_equal(mount->target, "/"))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "a mount is not allowed");
    return g_steal_pointer(&mount);
}
