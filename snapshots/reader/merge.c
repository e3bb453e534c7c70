#include "snapshots/reader/merge.h"

#include "common/error.h"
#include "snapshots/qcow2.h"
#include "snapshots/reader/output.h"

typedef struct {
    WsChain *chain;
    guint kept;
    int fd;
    guint64 used; /* clusters of the file */
} Merge;

/* Gives the entry that leads to the new cluster. */
static gboolean
append(Merge *merge, const void *cluster, guint64 *out_entry, GError **error)
{
    if (!ws_qcow2_write_at(merge->fd, merge->used, cluster, WS_QCOW2_CLUSTER_SIZE))
        return ws_fail_errno(error, "cannot write the merged layer");
    *out_entry = GUINT64_TO_BE(merge->used * WS_QCOW2_CLUSTER_SIZE | WS_QCOW2_ENTRY_COPIED);
    merge->used++;
    return TRUE;
}

static gboolean
copy_cluster(Merge *merge, guint64 offset, guint64 *out_entry, GError **error)
{
    guint8 cluster[WS_QCOW2_CLUSTER_SIZE] = {0};
    gsize size = MIN(sizeof cluster, ws_chain_size(merge->chain) - offset);
    if (!ws_chain_read(merge->chain, offset, cluster, size, error))
        return FALSE;
    *out_entry = GUINT64_TO_BE(WS_QCOW2_ENTRY_ZERO);
    return ws_is_zeros(cluster, size) || append(merge, cluster, out_entry, error);
}

/* A cluster whose place cannot be found counts as changed, and then fails to be read. */
static gboolean
copy_region(Merge *merge, guint64 start, guint64 *out_entry, GError **error)
{
    guint64 table[WS_QCOW2_REGION_CLUSTERS] = {0};
    for (gsize i = 0; i < G_N_ELEMENTS(table); i++) {
        guint64 offset = start + i * WS_QCOW2_CLUSTER_SIZE;
        if (offset < ws_chain_size(merge->chain) &&
            !ws_chain_is_unchanged(merge->chain, merge->kept, offset, 1) &&
            !copy_cluster(merge, offset, &table[i], error))
            return FALSE;
    }
    ws_chain_forget(merge->chain, start);
    ws_output_sign_of_life();
    return ws_is_zeros(table, sizeof table) || append(merge, table, out_entry, error);
}

gboolean
ws_merge(WsChain *chain, guint kept, int fd, GError **error)
{
    guint64 size = ws_chain_size(chain);
    guint32 regions = ws_qcow2_count_regions(size);
    g_autofree guint64 *links = g_new0(guint64, regions);
    Merge merge = {chain, kept, fd, ws_qcow2_first_free_cluster(size)};
    for (guint32 i = 0; i < regions; i++) {
        if (!copy_region(&merge, i * WS_QCOW2_REGION_SIZE, &links[i], error))
            return FALSE;
    }
    return (ws_qcow2_write_at(fd, WS_QCOW2_L1_CLUSTER, links, regions * sizeof *links) &&
            ws_qcow2_finish(fd, size, merge.used)) ||
           ws_fail_errno(error, "cannot write the merged layer");
}
