#include "workspaced/core/paths.h"

#include <string.h>

#include "common/error.h"
#include "common/protocol.h"

#define DISK_PREFIX "disk:"
#define MAX_LINKS 40

WsPathMap
ws_path_map(const WsRecord *record)
{
    const WsPlan *plan = record->plan;
    WsPathMap map = {{plan->source_target}, plan->workspace_folder, plan->mounts, plan->has_docker};
    if (record->source_alias != NULL) {
        map.source_targets[0] = record->source_alias;
        map.source_targets[1] = plan->source_target;
    }
    return map;
}

gboolean
ws_path_is_within(const char *path, const char *folder)
{
    gsize length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (path[length] == '\0' || path[length] == '/' || g_str_has_suffix(folder, "/"));
}

/* A folder of the disk, and where it is seen. Its disk path is @home followed by @place. */
typedef struct {
    const char *target;
    const char *home;
    const char *place;
} Window;

/* They come in the order in which they are mounted. Some have no target. */
static gboolean
get_window(const WsPathMap *map, guint index, Window *out_window)
{
    const guint sources = G_N_ELEMENTS(map->source_targets) - 1;
    if (index < sources) {
        *out_window = (Window){map->source_targets[index], WS_DISK_SOURCE, ""};
    } else if (index == sources) {
        *out_window = (Window){map->has_docker ? WS_DOCKER_DATA : NULL, WS_DISK_DOCKER, ""};
    } else if (map->mounts != NULL && index - sources <= map->mounts->len) {
        const WsMount *mount = map->mounts->pdata[index - sources - 1];
        gboolean is_on_disk = mount->kind == WS_MOUNT_VOLUME || mount->kind == WS_MOUNT_BIND;
        *out_window =
            (Window){is_on_disk ? mount->target : NULL, WS_DISK_VOLUMES "/", mount->place};
    } else {
        return FALSE;
    }
    return TRUE;
}

/* The one through which @path is seen. The root's has the target "". */
static Window
find_window(const WsPathMap *map, const char *path)
{
    Window found = {"", WS_DISK_ROOTFS, ""};
    Window each;
    for (guint i = 0; get_window(map, i, &each); i++) {
        if (each.target != NULL && ws_path_is_within(path, each.target) &&
            strlen(each.target) >= strlen(found.target))
            found = each;
    }
    return found;
}

gboolean
ws_path_is_mounted(const WsPathMap *map, const char *path)
{
    return *find_window(map, path).target != '\0';
}

/* @path is absolute and has no link in it. The root is "". */
static char *
place_on_disk(const WsPathMap *map, const char *path)
{
    Window window = find_window(map, path);
    return g_strconcat(window.home, window.place, path + strlen(window.target), NULL);
}

/* NULL if @disk_path is not in @window, or another mount hides it there. */
static char *
see_through(const WsPathMap *map, const Window *window, const char *disk_path)
{
    if (window->target == NULL || !g_str_has_prefix(disk_path, window->home) ||
        !ws_path_is_within(disk_path + strlen(window->home), window->place))
        return NULL;
    g_autofree char *path =
        g_strconcat(window->target, disk_path + strlen(window->home) + strlen(window->place), NULL);
    return find_window(map, path).target == window->target ? g_steal_pointer(&path) : NULL;
}

char *
ws_path_from_disk(const WsPathMap *map, const char *disk_path)
{
    if (ws_path_is_within(disk_path, WS_DISK_ROOTFS)) {
        const char *path = disk_path + strlen(WS_DISK_ROOTFS);
        if (!ws_path_is_mounted(map, path) && !g_str_has_prefix(path, "/dev/") &&
            !g_str_has_prefix(path, "/proc/") && !g_str_has_prefix(path, "/sys/"))
            return g_strdup(*path != '\0' ? path : "/");
    }
    Window window;
    for (guint i = 0; get_window(map, i, &window); i++) {
        char *path = see_through(map, &window, disk_path);
        if (path != NULL)
            return path;
    }
    return g_strconcat(DISK_PREFIX, disk_path, NULL);
}

static void
go_up(GString *path)
{
    const char *slash = strrchr(path->str, '/');
    g_string_truncate(path, slash != NULL ? (gsize)(slash - path->str) : 0);
}

/* *@out_target is NULL if there is no link at @path. */
static gboolean
read_link(const WsPathMap *map, WsTree *tree, const char *path, char **out_target, GError **error)
{
    g_autofree char *disk_path = place_on_disk(map, path);
    g_autoptr(GError) failure = NULL;
    g_autoptr(WsEntry) entry = ws_tree_lookup(tree, disk_path, &failure);
    *out_target = entry != NULL ? g_strdup(entry->link_target) : NULL;
    if (entry != NULL || g_error_matches(failure, WS_ERROR, WS_ERROR_NOT_FOUND) ||
        g_error_matches(failure, WS_ERROR, WS_ERROR_INVALID))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* A change in a mount is shown under its target, whatever has become of the folders above. */
static gboolean
leads_to_mount(const WsPathMap *map, const GString *done, const GString *rest)
{
    g_autofree char *whole = g_strconcat(done->str, rest->str, NULL);
    return !ws_path_is_mounted(map, done->str) && ws_path_is_mounted(map, whole);
}

char *
ws_path_to_disk(const WsPathMap *map, WsTree *tree, const char *path, gboolean follows_last,
                GError **error)
{
    if (g_str_has_prefix(path, DISK_PREFIX "/"))
        return g_canonicalize_filename(path + strlen(DISK_PREFIX), "/");

    g_autoptr(GString) done = g_string_new(NULL);
    g_autoptr(GString) rest = g_string_new(path[0] == '/' ? NULL : map->workspace_folder);
    g_string_append_printf(rest, "/%s", path);
    for (guint links = 0; g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"))->len > 0;) {
        g_autofree char *name = g_strndup(rest->str, strcspn(rest->str, "/"));
        g_string_erase(rest, 0, (gssize)strlen(name));
        if (strcmp(name, "..") == 0)
            go_up(done);
        if (strcmp(name, "..") == 0 || strcmp(name, ".") == 0)
            continue;

        g_string_append_printf(done, "/%s", name);
        g_autofree char *target = NULL;
        if ((follows_last || rest->len > 0) && !leads_to_mount(map, done, rest) &&
            !read_link(map, tree, done->str, &target, error))
            return NULL;
        if (target == NULL)
            continue;
        if (++links > MAX_LINKS)
            return ws_fail_null(error, WS_ERROR_INVALID, "%s: too many levels of links", path);
        go_up(done);
        if (target[0] == '/')
            g_string_truncate(done, 0);
        g_string_prepend(rest, target);
    }
    return place_on_disk(map, done->str);
}

gboolean
ws_path_holds_source(const WsPathMap *map, const char *place)
{
    for (const char *const *target = map->source_targets; *target != NULL; target++) {
        g_autofree char *mount_point = g_strconcat(WS_DISK_ROOTFS, *target, NULL);
        if (!g_str_equal(place, "/") && ws_path_is_within(mount_point, place))
            return TRUE;
    }
    return FALSE;
}
