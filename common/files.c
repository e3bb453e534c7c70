#include "common/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

gboolean
ws_make_folder(const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0700) < 0)
        return ws_fail_errno(error, "cannot make the folder %s", path);
    return TRUE;
}

const char *
ws_folder_next(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

static gboolean
remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return TRUE;
    if (errno != EISDIR)
        return FALSE;

    ws_autofd int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(DIR) folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder == NULL)
        return FALSE;
    fchmod(g_steal_fd(&fd), 0700);
    for (const char *child; (child = ws_folder_next(folder)) != NULL;) {
        if (!remove_at(dirfd(folder), child))
            return FALSE;
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

gboolean
ws_remove_tree(const char *path, GError **error)
{
    return remove_at(AT_FDCWD, path) || ws_fail_errno(error, "cannot remove %s", path);
}

static gboolean
sync_path(const char *path, GError **error)
{
    ws_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || ws_fail_errno(error, "cannot sync %s", path);
}

gboolean
ws_sync_file(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return sync_path(path, error) && sync_path(folder, error);
}

gboolean
ws_publish_file(const char *path, const char *text, GError **error)
{
    GFileSetContentsFlags flags = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    return g_file_set_contents_full(path, text, -1, flags, 0600, error);
}

WsScratch *
ws_scratch_new(const char *parent, GError **error)
{
    g_autofree char *path = g_build_filename(parent, "workspaced-XXXXXX", NULL);
    if (g_mkdtemp_full(path, 0700) == NULL)
        return ws_fail_errno_null(error, "cannot make a temporary folder in %s", parent);
    return g_steal_pointer(&path);
}

void
ws_scratch_free(WsScratch *path)
{
    if (path != NULL)
        ws_remove_tree(path, NULL);
    g_free(path);
}

guint64
ws_space_of(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    guint64 total = (guint64)status.st_blocks * S_BLKSIZE;
    g_autoptr(GDir) listing = S_ISDIR(status.st_mode) ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        total += ws_space_of(child);
    }
    return total;
}

int
ws_open_unnamed_file(const char *folder, GError **error)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        ws_error_set_errno(error, "cannot make a file in %s", folder);
    return fd;
}
