/* The part of qcow2 version 3 that layers use (QEMU's docs/interop/qcow2). */
#pragma once
#include <glib.h>

#define WS_QCOW2_MAGIC 0x514649fb
#define WS_QCOW2_VERSION 3
#define WS_QCOW2_CLUSTER_BITS 14
#define WS_QCOW2_CLUSTER_SIZE (G_GUINT64_CONSTANT(1) << WS_QCOW2_CLUSTER_BITS)

/* An entry of the first-level table leads to one cluster of second-level entries: a region. */
#define WS_QCOW2_REGION_CLUSTERS (WS_QCOW2_CLUSTER_SIZE / sizeof(guint64))
#define WS_QCOW2_REGION_SIZE (WS_QCOW2_REGION_CLUSTERS * WS_QCOW2_CLUSTER_SIZE)

#define WS_QCOW2_ENTRY_ZERO G_GUINT64_CONSTANT(1)
#define WS_QCOW2_ENTRY_COPIED (G_GUINT64_CONSTANT(1) << 63) /* nothing else refers to it */

#define WS_MAX_DISK_SIZE (G_GUINT64_CONSTANT(8) << 40)

/* All numbers are big-endian. */
typedef struct {
    guint32 magic;
    guint32 version;
    guint64 backing_file_offset;
    guint32 backing_file_size;
    guint32 cluster_bits;
    guint64 size;
    guint32 crypt_method;
    guint32 l1_size;
    guint64 l1_table_offset;
    guint64 refcount_table_offset;
    guint32 refcount_table_clusters;
    guint32 snapshot_count;
    guint64 snapshots_offset;
    guint64 incompatible_features;
    guint64 compatible_features;
    guint64 autoclear_features;
    guint32 refcount_order;
    guint32 header_length;
} WsQcow2Header;
G_STATIC_ASSERT(sizeof(WsQcow2Header) == 104);

static inline guint32
ws_qcow2_count_regions(guint64 size)
{
    return (size + WS_QCOW2_REGION_SIZE - 1) / WS_QCOW2_REGION_SIZE;
}

/* A file that is written here has the header, the first-level table, other clusters, and last the
 * reference counts. @size is the disk's. On failure errno says why. */
#define WS_QCOW2_L1_CLUSTER 1
guint64 ws_qcow2_first_free_cluster(guint64 size);
guint64 ws_qcow2_empty_size(guint64 size);
gboolean ws_qcow2_write_at(int fd, guint64 cluster, const void *data, gsize size);

/* Adds the header and the reference counts to a file of @used clusters. */
gboolean ws_qcow2_finish(int fd, guint64 size, guint64 used);
