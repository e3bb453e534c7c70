#include "devcontainer/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/fd.h"
#include "devcontainer/names.h"

char *
ws_real_path(const char *path, GError **error)
{
    char real[PATH_MAX];
    if (realpath(path, real) == NULL)
        return ws_fail_errno_null(error, "cannot open %s", path);
    return g_strdup(real);
}

gboolean
ws_beneath_exists(const char *root, const char *path)
{
    g_autofree char *full = g_build_filename(root, path, NULL);
    struct stat info;
    /* What cannot be looked at is taken to exist, so that reading it says why. */
    return lstat(full, &info) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

char *
ws_beneath_resolve(const char *root, const char *path, GError **error)
{
    g_autofree char *full = g_build_filename(root, path, NULL);
    char real[PATH_MAX];
    if (realpath(full, real) == NULL)
        return ws_fail_errno_null(error, "cannot open %s", path);
    if (ws_path_below(real, root) == NULL)
        return ws_fail_null(error, WS_ERROR_DENIED,
                            "%s leads out of the source through a symbolic link", path);
    return g_strdup(real);
}

GBytes *
ws_read_start(int fd, const char *name, gsize limit, GError **error)
{
    g_autofree char *data = g_malloc(limit);
    gssize size = ws_fd_read_all(fd, data, limit);
    if (size < 0)
        return ws_fail_errno_null(error, "cannot read %s", name);
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

GBytes *
ws_beneath_read(const char *root, const char *path, gsize limit, GError **error)
{
    g_autofree char *real = ws_beneath_resolve(root, path, error);
    if (real == NULL)
        return NULL;
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    ws_autofd int fd = open(real, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return ws_fail_errno_null(error, "cannot open %s", path);
    if (!S_ISREG(info.st_mode))
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not a regular file", path);
    return ws_read_start(fd, path, limit, error);
}
