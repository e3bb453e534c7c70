#include "devcontainer/mount-request.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/host-paths.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"
#include "devcontainer/plan-private.h"

#define HASH_LENGTH 16

static char *
hashed_name(const char *prefix, const char *text)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strdup_printf("%s%.*s", prefix, HASH_LENGTH, hash);
}

static gboolean
resolve_volume(const WsMountRequest *request, const char *where, WsMount *mount, GError **error)
{
    gboolean is_named = request->source != NULL && *request->source != '\0';
    if (is_named && !g_regex_match_simple("^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,254}\\z", request->source,
                                          G_REGEX_RAW, 0))
        return ws_fail(error, WS_ERROR_INVALID,
                       "%s: \"%.200s\" cannot name a volume; use letters, digits and _ . - with a "
                       "letter or digit first, or type=bind for a path",
                       where, request->source);
    const char *subpath = request->subpath != NULL ? request->subpath : ".";
    if (!ws_is_source_path(subpath))
        return ws_fail(error, WS_ERROR_INVALID,
                       "%s: a volume's subpath must be a plain relative path, not \"%.200s\"",
                       where, subpath);

    g_autofree char *name =
        is_named ? g_strdup(request->source) : hashed_name(WS_VOLUME_UNNAMED, mount->target);
    mount->kind = WS_MOUNT_VOLUME;
    mount->place = g_build_filename(name, g_str_equal(subpath, ".") ? NULL : subpath, NULL);
    return TRUE;
}

/* The place of the host's @path in the source or in a copy, or NULL if it is in neither. */
static char *
find_copy(const WsPlan *plan, const char *path)
{
    g_autofree char *top = ws_host_top(plan);
    const char *rest = ws_path_below(path, top);
    if (rest != NULL)
        return g_build_filename(WS_VOLUME_SOURCE, rest, NULL);
    for (guint i = 0; plan->copy_in[i] != NULL; i++) {
        g_autofree char *name = g_strdup_printf(WS_VOLUME_COPY "%u", i);
        g_autofree char *last = g_path_get_basename(plan->copy_in[i]);
        if ((rest = ws_path_below(path, plan->copy_in[i])) != NULL)
            return g_build_filename(name, last, rest, NULL);
    }
    return NULL;
}

/* In a config, the host's devices, kernel and Docker mean the VM's. */
static gboolean
find_in_machine(const char *path, WsMount *mount)
{
    const char *without_usr = g_str_has_prefix(path, "/usr/lib/") ? path + strlen("/usr") : path;
    if (WS_IS_ONE_OF(path, "/var/run/docker.sock", "/run/docker.sock")) {
        mount->kind = WS_MOUNT_DOCKER_SOCKET;
    } else if (ws_is_system_place(without_usr)) {
        mount->kind = WS_MOUNT_SYSTEM;
        mount->place = g_strdup(without_usr);
    }
    return mount->kind != WS_MOUNT_BIND;
}

static gboolean
find_above_source(WsPlan *plan, const char *path, const char *where, WsMount *mount)
{
    g_autofree char *top = ws_host_top(plan);
    const char *rest = ws_path_below(top, path);
    g_autofree char *joined = rest != NULL ? g_build_filename(mount->target, rest, NULL) : NULL;
    if (joined == NULL || !ws_is_normal_path(joined))
        return FALSE;
    g_autofree char *word = ws_shell_word(path);
    ws_plan_warn(
        plan,
        "%s: %s has only the source, at %s, and no more of %s; to copy that in, use --copy-in %s",
        where, mount->target, joined, path, word);
    g_free(mount->target);
    mount->target = g_steal_pointer(&joined);
    mount->place = g_strdup(WS_VOLUME_SOURCE);
    return TRUE;
}

static gboolean
resolve_bind(WsPlan *plan, const WsMountRequest *request, const char *where, WsMount *mount,
             GError **error)
{
    mount->kind = WS_MOUNT_BIND;
    if (request->is_source_unknown) {
        ws_plan_warn(plan, "%s: %s is an empty folder, as the path to mount is not known", where,
                     mount->target);
        mount->place = hashed_name(WS_VOLUME_EMPTY, mount->target);
        return TRUE;
    }
    /* With no source, ${localWorkspaceFolder} is empty. */
    gboolean has_source =
        request->source != NULL && (*request->source != '\0' || *plan->local_folder == '\0');
    g_autofree char *path = has_source ? ws_host_path(plan, ".", request->source) : NULL;
    if (path == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "%s: a bind mount needs a path as its source",
                       where);
    if ((mount->place = find_copy(plan, path)) != NULL || find_in_machine(path, mount) ||
        find_above_source(plan, path, where, mount))
        return TRUE;

    g_autofree char *word = ws_shell_word(path);
    ws_plan_warn(plan,
                 "%s: %s is an empty folder, as %s is outside the source; to copy that in, use "
                 "--copy-in %s",
                 where, mount->target, path, word);
    mount->place = hashed_name(WS_VOLUME_EMPTY, path);
    return TRUE;
}

static gboolean
resolve_source(WsPlan *plan, const WsMountRequest *request, const char *where, WsMount *mount,
               GError **error)
{
    if (request->type == NULL || g_str_equal(request->type, "volume"))
        return resolve_volume(request, where, mount, error);
    if (g_str_equal(request->type, "bind"))
        return resolve_bind(plan, request, where, mount, error);
    mount->kind = WS_MOUNT_TMPFS;
    return g_str_equal(request->type, "tmpfs") ||
           ws_fail(error, WS_ERROR_INVALID,
                   "%s: the type of a mount must be bind, volume or tmpfs, not \"%.200s\"", where,
                   request->type);
}

gboolean
ws_mount_resolve(WsPlan *plan, const WsMountRequest *request, const char *where,
                 WsMount **out_mount, GError **error)
{
    g_autofree char *target = request->target != NULL ? ws_normal_path(request->target) : NULL;
    if (target == NULL || g_str_equal(target, "/"))
        return ws_fail(error, WS_ERROR_INVALID,
                       "%s: the target of a mount must be an absolute path other than /", where);
    *out_mount = NULL;
    if (WS_IS_ONE_OF(request->type, "npipe", "cluster", "image")) {
        ws_plan_warn(plan, "%s: the mount at %s was skipped, as a workspace has none of type %s",
                     where, target, request->type);
        return TRUE;
    }

    g_autoptr(WsMount) mount = ws_mount_new(WS_MOUNT_VOLUME, NULL, target, request->is_read_only);
    if (!resolve_source(plan, request, where, mount, error))
        return FALSE;
    gboolean is_on_disk = mount->kind == WS_MOUNT_VOLUME || mount->kind == WS_MOUNT_BIND;
    if (is_on_disk && !ws_is_source_path(mount->place))
        return ws_fail(error, WS_ERROR_INVALID, "%s: the source of this mount is too long", where);
    if (is_on_disk && !ws_is_source_target(target))
        ws_plan_warn(plan, "%s: the mount at %s was skipped, as /proc, /sys and /dev are the VM's",
                     where, target);
    else
        *out_mount = g_steal_pointer(&mount);
    return TRUE;
}

gboolean
ws_mount_is_source(const WsMount *mount)
{
    return g_strcmp0(mount->place, WS_VOLUME_SOURCE) == 0 && !mount->is_read_only;
}
