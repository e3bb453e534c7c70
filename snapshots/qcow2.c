#include "snapshots/qcow2.h"

#include <unistd.h>

#include "common/fd.h"

#define COUNTS_PER_CLUSTER (WS_QCOW2_CLUSTER_SIZE / sizeof(guint16))

static guint64
divide_up(guint64 count, guint64 size)
{
    return (count + size - 1) / size;
}

guint64
ws_qcow2_first_free_cluster(guint64 size)
{
    return WS_QCOW2_L1_CLUSTER + divide_up(ws_qcow2_count_regions(size), WS_QCOW2_REGION_CLUSTERS);
}

gboolean
ws_qcow2_write_at(int fd, guint64 cluster, const void *data, gsize size)
{
    return lseek(fd, (off_t)(cluster * WS_QCOW2_CLUSTER_SIZE), SEEK_SET) >= 0 &&
           ws_fd_write_all(fd, data, size);
}

/* The table and the blocks of reference counts, which must count themselves too. */
typedef struct {
    guint64 table_clusters;
    guint64 blocks;
    guint64 total;
} Counts;

static Counts
plan_counts(guint64 used)
{
    Counts counts = {.total = used};
    for (guint64 before = 0; counts.total != before;) {
        before = counts.total;
        counts.blocks = divide_up(before, COUNTS_PER_CLUSTER);
        counts.table_clusters = divide_up(counts.blocks, WS_QCOW2_REGION_CLUSTERS);
        counts.total = used + counts.table_clusters + counts.blocks;
    }
    return counts;
}

guint64
ws_qcow2_empty_size(guint64 size)
{
    return plan_counts(ws_qcow2_first_free_cluster(size)).total * WS_QCOW2_CLUSTER_SIZE;
}

static gboolean
write_counts(int fd, guint64 used, Counts counts)
{
    guint16 ones[COUNTS_PER_CLUSTER];
    for (gsize i = 0; i < G_N_ELEMENTS(ones); i++)
        ones[i] = GUINT16_TO_BE(1);
    g_autofree guint64 *table = g_new(guint64, counts.blocks);
    for (guint64 i = 0; i < counts.blocks; i++) {
        guint64 cluster = used + counts.table_clusters + i;
        gsize count = MIN(counts.total - i * COUNTS_PER_CLUSTER, COUNTS_PER_CLUSTER);
        table[i] = GUINT64_TO_BE(cluster * WS_QCOW2_CLUSTER_SIZE);
        if (!ws_qcow2_write_at(fd, cluster, ones, count * sizeof *ones))
            return FALSE;
    }
    return ws_qcow2_write_at(fd, used, table, counts.blocks * sizeof *table);
}

gboolean
ws_qcow2_finish(int fd, guint64 size, guint64 used)
{
    Counts counts = plan_counts(used);
    WsQcow2Header header = {
        .magic = GUINT32_TO_BE(WS_QCOW2_MAGIC),
        .version = GUINT32_TO_BE(WS_QCOW2_VERSION),
        .cluster_bits = GUINT32_TO_BE(WS_QCOW2_CLUSTER_BITS),
        .size = GUINT64_TO_BE(size),
        .l1_size = GUINT32_TO_BE(ws_qcow2_count_regions(size)),
        .l1_table_offset = GUINT64_TO_BE(WS_QCOW2_L1_CLUSTER * WS_QCOW2_CLUSTER_SIZE),
        .refcount_table_offset = GUINT64_TO_BE(used * WS_QCOW2_CLUSTER_SIZE),
        .refcount_table_clusters = GUINT32_TO_BE(counts.table_clusters),
        .refcount_order = GUINT32_TO_BE(4), /* 16-bit counts */
        .header_length = GUINT32_TO_BE(sizeof header),
    };
    return write_counts(fd, used, counts) && ws_qcow2_write_at(fd, 0, &header, sizeof header) &&
           ftruncate(fd, (off_t)(counts.total * WS_QCOW2_CLUSTER_SIZE)) == 0;
}
