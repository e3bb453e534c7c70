#include "client/cli/backup-folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/backup.h"
#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"

#define ORIGIN "origin"
#define INCOMING "incoming"
#define CHUNK_SIZE (256 * 1024)
#define BATCH_BYTES (256 << 20)
#define BATCH_PIECES 50000

struct WsBackupFolder {
    char *path;
    int fd;             /* it holds the lock */
    GPtrArray *arrived; /* the names of the pieces in INCOMING, where each has its index as name */
    guint64 arrived_bytes;
    GPtrArray *unneeded;
};

static char *
path_of(const WsBackupFolder *self, const char *name)
{
    return g_build_filename(self->path, name, NULL);
}

static char *
incoming_path(const WsBackupFolder *self, guint index)
{
    return g_strdup_printf("%s/" INCOMING "/%u", self->path, index);
}

static gboolean
sync_all(const WsBackupFolder *self, GError **error)
{
    return syncfs(self->fd) == 0 || ws_fail_errno(error, "cannot sync %s", self->path);
}

/* A piece gets its name only once it is durable, as whatever has a name is not sent again. */
static gboolean
settle(WsBackupFolder *self, GError **error)
{
    g_autoptr(GPtrArray) names = self->arrived;
    self->arrived = g_ptr_array_new_with_free_func(g_free);
    self->arrived_bytes = 0;
    if (names->len > 0 && !sync_all(self, error))
        return FALSE;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *from = incoming_path(self, i);
        g_autofree char *to = path_of(self, names->pdata[i]);
        g_autofree char *folder = g_path_get_dirname(to);
        if (!ws_make_folder(folder, error))
            return FALSE;
        if (rename(from, to) < 0)
            return ws_fail_errno(error, "cannot write %s", to);
    }
    return TRUE;
}

void
ws_backup_folder_free(WsBackupFolder *self)
{
    g_autofree char *incoming = path_of(self, INCOMING);
    if (self->fd >= 0 && settle(self, NULL))
        ws_remove_tree(incoming, NULL);
    ws_fd_clear(&self->fd);
    g_ptr_array_unref(self->arrived);
    g_ptr_array_unref(self->unneeded);
    g_free(self->path);
    g_free(self);
}

static gboolean
is_empty(const char *path)
{
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    const char *name = NULL;
    while (listing != NULL && g_strcmp0(name = g_dir_read_name(listing), "lost+found") == 0)
        continue;
    return listing != NULL && name == NULL;
}

static gboolean
check_or_mark(const char *path, GError **error)
{
    g_autofree char *format = g_build_filename(path, WS_BACKUP_FORMAT_FILE, NULL);
    if (is_empty(path))
        return ws_publish_file(format, WS_BACKUP_FORMAT_TEXT, error);
    if (!g_file_test(format, G_FILE_TEST_EXISTS))
        return ws_fail(error, WS_ERROR_CONFLICT,
                       "%s is not empty, and holds no backup; name a new folder", path);
    return ws_backup_check_format(path, error);
}

WsBackupFolder *
ws_backup_folder_open(const char *path, GError **error)
{
    ws_autofd int fd = ws_make_folder(path, error) ? ws_backup_lock(path, error) : -1;
    g_autofree char *incoming = g_build_filename(path, INCOMING, NULL);
    if (fd < 0 || !check_or_mark(path, error))
        return NULL;
    if (fchmod(fd, 0700) < 0)
        return ws_fail_errno_null(error, "cannot make %s private", path);
    if (!ws_remove_tree(incoming, error) || !ws_make_folder(incoming, error))
        return NULL;
    WsBackupFolder self = {g_strdup(path), g_steal_fd(&fd), g_ptr_array_new_with_free_func(g_free),
                           0, g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&self, sizeof self);
}

static gboolean
list_piece(const char *name, guint64 size, gpointer fd, GError **error)
{
    return dprintf(*(const int *)fd, "%s %" G_GUINT64_FORMAT "\n", name, size) > 0 ||
           ws_fail_errno(error, "cannot list the backup");
}

int
ws_backup_folder_list(const WsBackupFolder *self, GError **error)
{
    ws_autofd int fd = memfd_create("pieces", MFD_CLOEXEC);
    if (fd < 0) {
        ws_error_set_errno(error, "cannot list the backup");
        return -1;
    }
    if (!ws_backup_visit_pieces(self->path, list_piece, &fd, error))
        return -1;
    lseek(fd, 0, SEEK_SET);
    return g_steal_fd(&fd);
}

/* After a disaster, a timer would otherwise replace the backup with one of an empty daemon. */
gboolean
ws_backup_folder_claim(WsBackupFolder *self, const char *origin, GError **error)
{
    g_autofree char *path = path_of(self, ORIGIN);
    g_autofree char *manifest = path_of(self, WS_BACKUP_MANIFEST);
    g_autofree char *earlier = NULL;
    if (!g_file_test(manifest, G_FILE_TEST_EXISTS) ||
        !g_file_get_contents(path, &earlier, NULL, NULL))
        return ws_publish_file(path, origin, error);
    return g_str_equal(earlier, origin) ||
           ws_fail(error, WS_ERROR_CONFLICT,
                   "%s holds the backup of a daemon with another SSH host key; name a new folder, "
                   "or remove %s to replace that backup",
                   self->path, path);
}

static gboolean
check_name(const char *name, GError **error)
{
    return ws_backup_is_piece(name) ||
           ws_fail(error, WS_ERROR_CORRUPT, "the daemon named \"%s\", which is no part of a backup",
                   name);
}

gboolean
ws_backup_fail_cut_short(GError **error)
{
    return ws_fail(error, WS_ERROR_UNAVAILABLE,
                   "the backup was cut short, and any earlier one is as it was; the daemon's log "
                   "may say why, and another attempt goes on from here");
}

static gboolean
receive(const char *path, GInputStream *source, guint64 size, GError **error)
{
    ws_autofd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return ws_fail_errno(error, "cannot write %s", path);
    g_autofree char *chunk = g_malloc(MIN(size, CHUNK_SIZE));
    while (size > 0) {
        gssize count = g_input_stream_read(source, chunk, MIN(size, CHUNK_SIZE), NULL, NULL);
        if (count <= 0)
            return ws_backup_fail_cut_short(error);
        if (!ws_fd_write_all(fd, chunk, count))
            return ws_fail_errno(error, "cannot write %s", path);
        size -= count;
    }
    return TRUE;
}

gboolean
ws_backup_folder_put(WsBackupFolder *self, const char *name, GInputStream *source, guint64 size,
                     GError **error)
{
    g_autofree char *path = incoming_path(self, self->arrived->len);
    if (!check_name(name, error) || !receive(path, source, size, error))
        return FALSE;
    g_ptr_array_add(self->arrived, g_strdup(name));
    self->arrived_bytes += size;
    return (self->arrived_bytes < BATCH_BYTES && self->arrived->len < BATCH_PIECES) ||
           settle(self, error);
}

gboolean
ws_backup_folder_drop_later(WsBackupFolder *self, const char *name, GError **error)
{
    if (!check_name(name, error))
        return FALSE;
    g_ptr_array_add(self->unneeded, g_strdup(name));
    return TRUE;
}

gboolean
ws_backup_folder_finish(WsBackupFolder *self, const char *manifest, GError **error)
{
    g_autofree char *path = path_of(self, WS_BACKUP_MANIFEST);
    if (!settle(self, error) || !sync_all(self, error) || !ws_publish_file(path, manifest, error) ||
        !ws_sync_file(path, error))
        return FALSE;
    for (guint i = 0; i < self->unneeded->len; i++) {
        g_autofree char *piece = path_of(self, self->unneeded->pdata[i]);
        if (!ws_remove_tree(piece, error))
            return FALSE;
    }
    return TRUE;
}
