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

#define SECTOR_SIZE 512
#define MIN_DISK_SIZE (16 * 1024 * 1024) /* below this, mke2fs leaves out the journal */

/* The clusters of an empty layer. */
enum {
    HEADER_CLUSTER,
    REFCOUNT_TABLE_CLUSTER,
    REFCOUNTS_CLUSTER,
    FIRST_L1_CLUSTER,
};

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
restore(WsStore *store, const WsEntry *top, const char *path, GCancellable *cancellable,
        GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autoptr(WsDiskBuilder) builder = ws_disk_builder_new(absolute, cancellable, error);
    return builder != NULL &&
           ws_commit_walk(store, top, ws_disk_builder_sink(builder), cancellable, error) &&
           ws_disk_builder_finish(builder, error);
}

gboolean
ws_disk_build(WsStore *store, const char *commit, guint64 size, const char *path,
              const WsProgress *progress, GCancellable *cancellable, GError **error)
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
    return sync_or_remove(path, sized && restore(store, top, path, cancellable, error), error);
}

static gboolean
write_cluster(int fd, guint cluster, const void *data, gsize size)
{
    return lseek(fd, (off_t)(cluster * WS_QCOW2_CLUSTER_SIZE), SEEK_SET) >= 0 &&
           ws_fd_write_all(fd, data, size);
}

/* Written here because starting qemu-img would take several times as long, at every checkpoint. */
static gboolean
write_empty_layer(int fd, guint64 size)
{
    guint32 regions = ws_qcow2_count_regions(size);
    guint clusters =
        FIRST_L1_CLUSTER + (regions + WS_QCOW2_REGION_CLUSTERS - 1) / WS_QCOW2_REGION_CLUSTERS;
    WsQcow2Header header = {
        .magic = GUINT32_TO_BE(WS_QCOW2_MAGIC),
        .version = GUINT32_TO_BE(WS_QCOW2_VERSION),
        .cluster_bits = GUINT32_TO_BE(WS_QCOW2_CLUSTER_BITS),
        .size = GUINT64_TO_BE(size),
        .l1_size = GUINT32_TO_BE(regions),
        .l1_table_offset = GUINT64_TO_BE(FIRST_L1_CLUSTER * WS_QCOW2_CLUSTER_SIZE),
        .refcount_table_offset = GUINT64_TO_BE(REFCOUNT_TABLE_CLUSTER * WS_QCOW2_CLUSTER_SIZE),
        .refcount_table_clusters = GUINT32_TO_BE(1),
        .refcount_order = GUINT32_TO_BE(4), /* 16-bit counts */
        .header_length = GUINT32_TO_BE(sizeof header),
    };
    guint64 refcounts_offset = GUINT64_TO_BE(REFCOUNTS_CLUSTER * WS_QCOW2_CLUSTER_SIZE);
    g_autofree guint16 *refcounts = g_new(guint16, clusters);
    for (guint i = 0; i < clusters; i++)
        refcounts[i] = GUINT16_TO_BE(1);

    return write_cluster(fd, HEADER_CLUSTER, &header, sizeof header) &&
           write_cluster(fd, REFCOUNT_TABLE_CLUSTER, &refcounts_offset, sizeof refcounts_offset) &&
           write_cluster(fd, REFCOUNTS_CLUSTER, refcounts, clusters * sizeof *refcounts) &&
           ftruncate(fd, (off_t)(clusters * WS_QCOW2_CLUSTER_SIZE)) == 0;
}

gboolean
ws_layer_create(const char *path, guint64 size, GError **error)
{
    ws_autofd int fd = create_file(path, size, error);
    if (fd < 0)
        return FALSE;
    gboolean written = write_empty_layer(fd, size) || ws_fail_errno(error, "cannot write %s", path);
    return sync_or_remove(path, written, error);
}
