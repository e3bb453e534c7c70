/* The requests that only look. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "guest/server/files/clerk.h"

gboolean
ws_clerk_stat(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return ws_clerk_fail(error, "find", path);
    ws_clerk_put_info(clerk, path, &status);
    return TRUE;
}

/* Adds the paths of its folders to @below. On failure errno says why. */
static gboolean
list_folder(WsClerk *clerk, const char *path, GPtrArray *below)
{
    g_autoptr(DIR) folder = opendir(path);
    if (folder == NULL)
        return FALSE;
    for (const char *name; (name = ws_folder_next(folder)) != NULL;) {
        struct stat status;
        if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        g_autofree char *child = g_build_filename(path, name, NULL);
        ws_clerk_put_info(clerk, child, &status);
        ws_clerk_flush_if_full(clerk);
        if (S_ISDIR(status.st_mode))
            g_ptr_array_add(below, g_steal_pointer(&child));
    }
    return TRUE;
}

/* A folder further down that is closed to the user, or has gone, is listed with nothing in it. */
gboolean
ws_clerk_list(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    g_autoptr(GPtrArray) next = g_ptr_array_new_with_free_func(g_free);
    if (!list_folder(clerk, path, next))
        return ws_clerk_fail(error, "list", path);
    for (guint64 depth = g_ascii_strtoull(more[0], NULL, 10); depth > 1 && next->len > 0; depth--) {
        g_autoptr(GPtrArray) level = next;
        next = g_ptr_array_new_with_free_func(g_free);
        for (guint i = 0; i < level->len; i++)
            list_folder(clerk, level->pdata[i], next);
    }
    ws_file_put_end(clerk->out);
    return TRUE;
}

/* The size says nothing of a file in /proc, and one such as kmsg has no end but EAGAIN. */
static gboolean
send_content(WsClerk *clerk, int fd, guint64 length)
{
    g_autofree guint8 *buffer = g_malloc(WS_FILE_MAX_PAYLOAD);
    while (length > 0) {
        ssize_t count = read(fd, buffer, MIN(length, WS_FILE_MAX_PAYLOAD));
        if (count <= 0)
            return count == 0 || errno == EAGAIN;
        ws_file_put_data(clerk->out, buffer, count);
        ws_clerk_flush_if_full(clerk);
        length -= count;
    }
    return TRUE;
}

gboolean
ws_clerk_read(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    off_t offset = (off_t)MIN(g_ascii_strtoull(more[0], NULL, 10), G_MAXINT64);
    guint64 length = g_ascii_strtoull(more[1], NULL, 10);
    struct stat status;
    if (stat(path, &status) < 0)
        return ws_clerk_fail(error, "read", path);
    if (!ws_clerk_check_regular(&status, "read", path, error))
        return FALSE;
    ws_autofd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return ws_clerk_fail(error, "read", path);
    /* An offset that the filesystem cannot have is beyond the end. */
    if (offset > 0 && lseek(fd, offset, SEEK_SET) < 0) {
        if (errno != EINVAL)
            return ws_clerk_fail(error, "seek in", path);
        length = 0;
    }
    if (status.st_size > WS_FILE_MAX_PAYLOAD)
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, WS_CLERK_PIPE_SIZE);
    ws_clerk_put_info(clerk, path, &status);
    if (!send_content(clerk, fd, length))
        return ws_clerk_fail(error, "read", path);
    ws_file_put_end(clerk->out);
    return TRUE;
}
