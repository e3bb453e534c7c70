#include "guest/server/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/file-order.h"
#include "common/protocol.h"

/* Below this line, a function that fails leaves the reason in errno. A bare name is in the current
 * folder, which is the one that holds the order's path. */

#define NEW_NAME ".workspaced-restore"
#define LOCKING_FLAGS (FS_IMMUTABLE_FL | FS_APPEND_FL)
#define CHUNK_SIZE (128 * 1024)

static int
open_parent(int disk, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    int folder = dup(disk);
    for (GStrv name = names; folder >= 0 && *name != NULL && name[1] != NULL; name++) {
        ws_autofd int above = folder;
        folder = openat(above, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder;
}

static const char *
last_name(const char *path)
{
    return path[1] == '\0' ? "." : strrchr(path, '/') + 1;
}

/* Only files and folders have flags, and opening anything else may act on a device. */
static int
open_flagged(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return -1;
    return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* Gives the flags within @mask those of @flags. */
static gboolean
set_flags(int fd, guint32 mask, guint32 flags)
{
    guint32 old = 0;
    if (ioctl(fd, FS_IOC_GETFLAGS, &old) < 0)
        return flags == 0;
    guint32 new = (old & ~mask) | flags;
    return new == old || ioctl(fd, FS_IOC_SETFLAGS, &new) == 0;
}

/* A file or folder that may be changed until this is cleared. */
typedef struct {
    int fd;
    guint32 flags;
} Unlocked;

static Unlocked
unlock(int folder, const char *name)
{
    Unlocked unlocked = {open_flagged(folder, name), 0};
    if (ioctl(unlocked.fd, FS_IOC_GETFLAGS, &unlocked.flags) == 0)
        set_flags(unlocked.fd, LOCKING_FLAGS, 0);
    unlocked.flags &= LOCKING_FLAGS;
    return unlocked;
}

static void
lock_again(Unlocked *unlocked)
{
    int saved = errno;
    if (unlocked->flags != 0)
        set_flags(unlocked->fd, LOCKING_FLAGS, unlocked->flags);
    ws_fd_clear(&unlocked->fd);
    errno = saved;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Unlocked, lock_again)

/* A new file may have inherited an ACL. */
static gboolean
set_xattrs(const char *name, GVariant *xattrs)
{
    static char names[XATTR_LIST_MAX];
    ssize_t size = llistxattr(name, names, sizeof names);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        lremovexattr(name, names + at);
    for (gsize i = 0; i < g_variant_n_children(xattrs); i++) {
        const char *key = NULL;
        g_autoptr(GVariant) value = NULL;
        g_variant_get_child(xattrs, i, "(^&ay@ay)", &key, &value);
        if (lsetxattr(name, key, g_variant_get_data(value), g_variant_get_size(value), 0) < 0)
            return FALSE;
    }
    return TRUE;
}

/* A new owner clears setuid bits and capabilities, so it comes first. */
static gboolean
set_attributes(const char *name, const WsFileOrder *order)
{
    struct timespec time = {order->mtime_s, order->mtime_ns};
    return lchown(name, order->uid, order->gid) == 0 && set_xattrs(name, order->xattrs) &&
           (S_ISLNK(order->mode) ||
            fchmodat(AT_FDCWD, name, order->mode & 07777, AT_SYMLINK_NOFOLLOW) == 0) &&
           utimensat(AT_FDCWD, name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW) == 0;
}

static gboolean
copy_range(int input, int fd, WsDataRange range)
{
    static guint8 chunk[CHUNK_SIZE];
    if (lseek(fd, (off_t)range.offset, SEEK_SET) < 0)
        return FALSE;
    for (guint64 done = 0; done < range.length; done += CHUNK_SIZE) {
        gsize count = MIN(range.length - done, CHUNK_SIZE);
        errno = ENODATA;
        if (ws_fd_read_all(input, chunk, count) != (gssize)count ||
            !ws_fd_write_all(fd, chunk, count))
            return FALSE;
    }
    return TRUE;
}

static gboolean
make_file(int input, const WsFileOrder *order)
{
    ws_autofd int fd = open(NEW_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    gsize count = 0;
    const WsDataRange *ranges = g_variant_get_fixed_array(order->ranges, &count, sizeof *ranges);
    for (gsize i = 0; fd >= 0 && i < count; i++) {
        if (!copy_range(input, fd, ranges[i]))
            return FALSE;
    }
    return fd >= 0 && ftruncate(fd, (off_t)order->size) == 0;
}

static gboolean
make_leaf(int input, const WsFileOrder *order)
{
    gboolean is_made = S_ISREG(order->mode) ? make_file(input, order)
                       : S_ISLNK(order->mode)
                           ? symlink(order->link_target, NEW_NAME) == 0
                           : mknod(NEW_NAME, order->mode & S_IFMT, order->device) == 0;
    return is_made && set_attributes(NEW_NAME, order);
}

/* Its flags are set again under the new name. */
static gboolean
make_hard_link(int disk, const char *first_name)
{
    ws_autofd int folder = open_parent(disk, first_name);
    g_auto(Unlocked) first = unlock(folder, last_name(first_name));
    first.flags = 0;
    return folder >= 0 && linkat(folder, last_name(first_name), AT_FDCWD, NEW_NAME, 0) == 0;
}

static gboolean
make_folder(const char *name)
{
    struct stat status;
    if ((mkdir(name, 0700) < 0 && errno != EEXIST) || lstat(name, &status) < 0)
        return FALSE;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

static gboolean
put(int disk, int input, const char *name, const WsFileOrder *order)
{
    if (S_ISDIR(order->mode))
        return make_folder(name) && set_attributes(name, order);
    unlink(NEW_NAME);
    gboolean is_put = (*order->first_name != '\0' ? make_hard_link(disk, order->first_name)
                                                  : make_leaf(input, order)) &&
                      rename(NEW_NAME, name) == 0;
    int saved = errno;
    unlink(NEW_NAME);
    errno = saved;
    return is_put;
}

static gboolean
carry_out(int disk, int input, const WsFileOrder *order)
{
    const char *name = last_name(order->path);
    ws_autofd int folder = open_parent(disk, order->path);
    if (folder < 0 || fchdir(folder) < 0)
        return order->mode == 0 && errno == ENOENT;
    /* The top folder is not its own parent, whose flags would be put back. */
    G_GNUC_UNUSED g_auto(Unlocked) parent = unlock(g_str_equal(name, ".") ? -1 : folder, ".");
    g_auto(Unlocked) old = unlock(folder, name);
    if (order->mode == 0)
        return remove(name) == 0 || errno == ENOENT;
    if (!put(disk, input, name, order))
        return FALSE;
    if (S_ISDIR(order->mode))
        old.flags = 0;
    ws_autofd int new = open_flagged(folder, name);
    return new < 0 || set_flags(new, WS_INODE_FLAGS, order->flags);
}

gboolean
ws_apply(const char *disk, int input, GError **error)
{
    ws_autofd int top = open(disk, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return ws_fail_errno(error, "cannot open the disk");
    umask(0);
    for (;;) {
        g_auto(WsFileOrder) order = {0};
        if (!ws_file_order_read(input, &order, error))
            return FALSE;
        if (order.path == NULL)
            return TRUE;
        if (!carry_out(top, input, &order))
            return ws_fail_errno(error, "disk:%s", order.path);
    }
}
