#include "client/mcp/fence.h"

#include "common/error.h"
#include "devcontainer/beneath.h"
#include "devcontainer/names.h"

struct WsFence {
    char *folder;
    GStrv private_folders;
};

/* Whether the normal @path is the normal @folder, or lies below it. */
static gboolean
holds(const char *folder, const char *path)
{
    return g_str_equal(folder, "/") || ws_path_below(path, folder) != NULL;
}

static char *
real_or_spelled(const char *path)
{
    char *real = ws_real_path(path, NULL);
    return real != NULL ? real : g_canonicalize_filename(path, NULL);
}

WsFence *
ws_fence_new(const char *folder, const char *home, const char *const *private_folders,
             GError **error)
{
    g_autofree char *real = ws_real_path(folder, error);
    g_autofree char *real_home = real_or_spelled(home);
    if (real == NULL)
        return NULL;
    if (!g_file_test(real, G_FILE_TEST_IS_DIR))
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not a folder", folder);
    if (holds(real, real_home))
        return ws_fail_null(error, WS_ERROR_DENIED,
                            "%s holds the home folder, with its keys and logins; give --folder "
                            "the folder of a project, or one above several",
                            real);
    WsFence *fence = g_new(WsFence, 1);
    *fence = (WsFence){g_steal_pointer(&real), g_strdupv((GStrv)private_folders)};
    return fence;
}

void
ws_fence_free(WsFence *fence)
{
    g_free(fence->folder);
    g_strfreev(fence->private_folders);
    g_free(fence);
}

const char *
ws_fence_folder(const WsFence *fence)
{
    return fence->folder;
}

char *
ws_fence_resolve(const char *folder, const char *path, GError **error)
{
    g_autofree char *spelled = g_canonicalize_filename(path, folder);
    g_autofree char *real = holds(folder, spelled) ? ws_real_path(spelled, NULL) : NULL;
    if (real == NULL || !holds(folder, real))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "there is no \"%.200s\" within %s; give a path that stays inside that "
                            "folder, as URLs and other host paths cannot be used",
                            path, folder);
    return g_steal_pointer(&real);
}

/* They are looked up each time, as the daemon or a login may make them after the server started. */
static gboolean
check_not_private(const WsFence *fence, const char *source, GError **error)
{
    for (GStrv each = fence->private_folders; *each != NULL; each++) {
        g_autofree char *private = real_or_spelled(*each);
        if (holds(source, private) || holds(private, source))
            return ws_fail(error, WS_ERROR_DENIED,
                           "%s overlaps %s, where workspaced keeps its secrets and logins; choose "
                           "a folder beside that",
                           source, private);
    }
    return TRUE;
}

WsSource *
ws_fence_open_source(const WsFence *fence, const char *path, GError **error)
{
    g_autofree char *real = ws_fence_resolve(fence->folder, path, error);
    if (real == NULL || !check_not_private(fence, real, error))
        return NULL;
    if (!g_file_test(real, G_FILE_TEST_IS_DIR))
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not a folder", real);
    g_autoptr(WsSource) source = ws_source_new(real, error);
    if (source == NULL)
        return NULL;
    /* A clone follows submodules to other paths, and to servers with the user's credentials. */
    if (source->is_url)
        return ws_fail_null(error, WS_ERROR_DENIED,
                            "%s is a bare repository, which cannot be cloned from here; choose a "
                            "folder with its files",
                            real);
    source->fence = fence->folder;
    return g_steal_pointer(&source);
}
