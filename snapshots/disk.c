#include "snapshots/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "snapshots/commit/commit.h"
#include "snapshots/commit/walk.h"
#include "snapshots/ext4/builder.h"
#include "snapshots/qcow2.h"
#include "snapshots/reader-process.h"

#define SECTOR_SIZE 512
#define MIN_DISK_SIZE (16 * 1024 * 1024) /* below this, mke2fs leaves out the journal */

/* Returns the descriptor of a new, empty file, or -1. */
static int
create_file(const char *path, guint64 disk_size, GError **error)
{
    if (disk_size == 0 || disk_size % SECTOR_SIZE != 0 || disk_size > WS_MAX_DISK_SIZE) {
        ws_error_set(error, WS_ERROR_INVALID,
                     "a disk's size must be a multiple of %d bytes, and at most 8 TiB",
                     SECTOR_SIZE);
        return -1;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        ws_error_set_errno(error, "cannot create %s", path);
    return fd;
}

static gboolean
sync_or_remove(const char *path, gboolean written, GError **error)
{
    if (written && ws_sync_file(path, error))
        return TRUE;
    unlink(path);
    return FALSE;
}

static gboolean
restore(WsStore *store, const WsEntry *top, const WsEdit *edit, const char *path,
        GCancellable *cancellable, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autoptr(WsDiskBuilder) builder = ws_disk_builder_new(absolute, cancellable, error);
    return builder != NULL &&
           ws_commit_walk(store, top, edit, ws_disk_builder_sink(builder), cancellable, error) &&
           ws_disk_builder_finish(builder, error);
}

gboolean
ws_disk_build(WsStore *store, const char *commit, const WsEdit *edit, guint64 size,
              const char *path, const WsProgress *progress, GCancellable *cancellable,
              GError **error)
{
    size = size == 0 ? WS_DISK_DEFAULT_SIZE : size;
    if (size < MIN_DISK_SIZE)
        return ws_fail(error, WS_ERROR_INVALID, "a filesystem does not fit in less than 16 MiB");
    g_autoptr(WsEntry) top = ws_commit_load_top(store, commit, error);
    ws_autofd int fd = top == NULL ? -1 : create_file(path, size, error);
    if (fd < 0)
        return FALSE;

    ws_progress_step(progress, "Building the disk");
    gboolean sized =
        ftruncate(fd, (off_t)size) == 0 || ws_fail_errno(error, "cannot size %s", path);
    return sync_or_remove(path, sized && restore(store, top, edit, path, cancellable, error),
                          error);
}

/* Written here because starting qemu-img would take several times as long, at every checkpoint. */
gboolean
ws_layer_create(const char *path, guint64 size, GError **error)
{
    ws_autofd int fd = create_file(path, size, error);
    if (fd < 0)
        return FALSE;
    gboolean written = ws_qcow2_finish(fd, size, ws_qcow2_first_free_cluster(size)) ||
                       ws_fail_errno(error, "cannot write %s", path);
    return sync_or_remove(path, written, error);
}

/* The cluster that has the superblock, and the table that leads to it. */
guint64
ws_layer_idle_size(guint64 size)
{
    return ws_qcow2_empty_size(size) + 2 * WS_QCOW2_CLUSTER_SIZE;
}

static gboolean
rewrite(const WsRewrite *request, const char *action, guint depth, GError **error)
{
    ws_autofd int fd = create_file(request->path, request->size, error);
    if (fd < 0)
        return FALSE;
    WsReaderJob job = {request->reader_path, request->confine, action, request->layers, depth, fd};
    g_autoptr(WsReaderProcess) reader = ws_reader_process_start(&job, request->cancellable, error);
    gsize signs_of_life = ws_qcow2_count_regions(request->size);
    return sync_or_remove(request->path,
                          reader != NULL && ws_reader_process_finish(reader, signs_of_life, error),
                          error);
}

gboolean
ws_disk_merge(const WsRewrite *request, guint kept, GError **error)
{
    g_assert(kept > 0);
    return rewrite(request, "merge", kept, error);
}

gboolean
ws_disk_scrub(const WsRewrite *request, GError **error)
{
    return rewrite(request, "scrub", 0, error);
}
