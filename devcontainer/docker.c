#include "devcontainer/docker.h"

#include <string.h>

#include "devcontainer/lists.h"
#include "devcontainer/names.h"

#define OFFICIAL "ghcr.io/devcontainers/features/"

WsDockerFeature
ws_docker_feature_of(const char *reference)
{
    g_autofree char *name = g_ascii_strdown(reference, -1);
    name[strcspn(name, ":@")] = '\0';
    const char *id = g_str_has_prefix(name, OFFICIAL) ? name + strlen(OFFICIAL) : name;
    if (g_str_equal(id, "docker-in-docker"))
        return WS_DOCKER_FEATURE_INSIDE;
    return WS_IS_ONE_OF(id, "docker-outside-of-docker", "docker-from-docker")
               ? WS_DOCKER_FEATURE_OUTSIDE
               : WS_DOCKER_FEATURE_NONE;
}

/* Whether the source can be shown at @path without hiding a part of the image. */
static gboolean
is_spare(const char *path)
{
    static const char *const taken[] = {"/bin", "/etc", "/lib", "/lib64", "/run", "/sbin", "/usr"};
    if (!ws_is_normal_path(path) || !ws_is_source_target(path) || strchr(path + 1, '/') == NULL)
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(taken); i++) {
        if (ws_path_below(path, taken[i]) != NULL && ws_path_below(path, "/usr/src") == NULL)
            return FALSE;
    }
    g_autofree char *parent = g_path_get_dirname(path);
    return !WS_IS_ONE_OF(parent, "/home", "/var");
}

/* A project that drives the host's Docker gives it the host's paths, as in
 * -v "$LOCAL_WORKSPACE_FOLDER":/src. Here Docker sees the workspace's, so the source is put there.
 */
void
ws_docker_stand_in(const WsPlan *plan, WsPlan *layer, WsDockerFeature feature)
{
    const char *path = plan->local_folder;
    layer->wants_docker = TRUE;
    if (feature == WS_DOCKER_FEATURE_OUTSIDE && is_spare(path) &&
        ws_mounts_find(layer->mounts, path) == NULL)
        ws_mounts_take(layer->mounts, ws_mount_new(WS_MOUNT_BIND, WS_VOLUME_SOURCE, path, FALSE));
}
