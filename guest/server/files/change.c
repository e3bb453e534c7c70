/* The requests that change names. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "guest/server/files/clerk.h"

gboolean
ws_clerk_mkdir(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    return ws_clerk_make_parents(path, error) &&
           (mkdir(path, 0777) == 0 || ws_clerk_fail(error, "make the folder", path)) &&
           ws_clerk_stat(clerk, path, more, error);
}

/* As `rm -r`. ws_remove_tree() would change the modes of what it then cannot remove. */
static gboolean
remove_tree(const char *path, GError **error)
{
    if (remove(path) == 0)
        return TRUE;
    g_autoptr(DIR) folder = errno == ENOTEMPTY ? opendir(path) : NULL;
    if (folder == NULL)
        return ws_clerk_fail(error, "remove", path);
    for (const char *name; (name = ws_folder_next(folder)) != NULL;) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        if (!remove_tree(child, error))
            return FALSE;
    }
    return rmdir(path) == 0 || ws_clerk_fail(error, "remove", path);
}

gboolean
ws_clerk_remove(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    if (!(more[0] != NULL ? remove_tree(path, error)
                          : remove(path) == 0 || ws_clerk_fail(error, "remove", path)))
        return FALSE;
    ws_file_put_end(clerk->out);
    return TRUE;
}

/* These two leave errno. */
static gboolean
copy_file(const char *from, const char *to)
{
    ws_autofd int source = open(from, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    ws_autofd int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t count = -1;
    while (copy >= 0 && (count = sendfile(copy, source, NULL, 1 << 30)) > 0)
        continue;
    return count == 0;
}

static gboolean
copy_node(const char *from, const char *to, const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return copy_file(from, to);
    if (S_ISDIR(status->st_mode))
        return mkdir(to, 0700) == 0;
    if (!S_ISLNK(status->st_mode))
        return mknod(to, status->st_mode, status->st_rdev) == 0;
    g_autofree char *target = g_file_read_link(from, NULL);
    return target != NULL && symlink(target, to) == 0;
}

/* Through a link or a second mount, @from may hold the copy itself, whose name is @own. */
static gboolean
copy_tree(const char *from, const char *to, const char *own, GError **error)
{
    struct stat status;
    if (g_str_has_suffix(from, own))
        return ws_fail(error, WS_ERROR_INVALID, "cannot move a folder into itself");
    if (lstat(from, &status) < 0)
        return ws_clerk_fail(error, "move", from);
    g_autoptr(DIR) folder = S_ISDIR(status.st_mode) ? opendir(from) : NULL;
    if ((S_ISDIR(status.st_mode) && folder == NULL) || !copy_node(from, to, &status))
        return ws_clerk_fail(error, "move", from);
    for (const char *name; folder != NULL && (name = ws_folder_next(folder)) != NULL;) {
        g_autofree char *child = g_build_filename(from, name, NULL);
        g_autofree char *copy = g_build_filename(to, name, NULL);
        if (!copy_tree(child, copy, own, error))
            return FALSE;
    }
    gboolean has_owner = lchown(to, status.st_uid, status.st_gid) == 0;
    if (!S_ISLNK(status.st_mode))
        chmod(to, status.st_mode & (has_owner ? 07777 : 01777));
    utimensat(AT_FDCWD, to, (struct timespec[]){status.st_atim, status.st_mtim},
              AT_SYMLINK_NOFOLLOW);
    return TRUE;
}

static gboolean
fail_to_move(const char *from, const char *to, GError **error)
{
    int number = errno;
    g_autofree char *both = g_strconcat(from, " to ", to, NULL);
    errno = number;
    return ws_clerk_fail(error, "move", both);
}

static gboolean
are_one_file(const char *path, const char *other)
{
    struct stat first;
    struct stat second;
    return lstat(path, &first) == 0 && lstat(other, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* The source is a mount of its own, so this is common. The copy gets its name only once whole. */
static gboolean
move_between_mounts(const char *from, const char *to, GError **error)
{
    g_autofree char *origin = g_path_get_dirname(from);
    g_autofree char *inside = g_build_filename(from, "/", NULL);
    if (are_one_file(from, to))
        return TRUE;
    errno = EINVAL;
    if (g_str_has_prefix(to, inside) || access(origin, W_OK) < 0)
        return fail_to_move(from, to, error);
    ws_clerk_ignore_hang_up();
    g_autofree char *parent = g_path_get_dirname(to);
    g_autofree char *copy =
        g_strdup_printf("%s/.moving-%" G_GINT64_FORMAT "-%d", parent, g_get_real_time(), getpid());
    if (copy_tree(from, copy, strrchr(copy, '/'), error) &&
        (rename(copy, to) == 0 || fail_to_move(from, to, error)))
        return remove_tree(from, error);
    ws_remove_tree(copy, NULL);
    return FALSE;
}

gboolean
ws_clerk_move(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    g_autofree char *to = ws_clerk_resolve(clerk, more[0]);
    if (lstat(path, &(struct stat){0}) < 0)
        return ws_clerk_fail(error, "move", path);
    return ws_clerk_make_parents(to, error) &&
           (rename(path, to) == 0 ||
            (errno == EXDEV ? move_between_mounts : fail_to_move)(path, to, error)) &&
           ws_clerk_stat(clerk, to, more, error);
}
