/* Keeps chains short, and the cache of layers small. None of this needs the turn: a merged layer
 * holds just what those did whose place it takes, and a machine moves to it at its next seal. */
#pragma once
#include "snapshots/disk.h"
#include "workspaced/core/layers.h"
#include "workspaced/core/workspace.h"

/* A chain is merged in the background from the first depth on. If that falls behind, a seal waits
 * for a merge at the second: QEMU opens a chain in quadratic time. */
#define WS_DEPTH_WANTED 16
#define WS_DEPTH_LIMIT 128

/* Merges some layers of the workspace's chain, if it has @depth or more. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_compaction_merge(const WsTask *task, const WsRecord *record, guint depth,
                             GError **error);

/* Which layers to merge, from *@out_start to before *@out_end, given each one's size. The first
 * @known_depth hold a commit that the next can reuse. */
void ws_compaction_choose(const guint64 *sizes, guint count, guint known_depth, guint *out_start,
                          guint *out_end);

/* Takes the layers from those checkpoints that have a commit and are not on the workspace's chain.
 * With @spares_useful, the latest and the tagged keep theirs, as do those on which they rest. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_compaction_evict(WsCatalog *catalog, const char *workspace_id, gboolean spares_useful,
                             GError **error);

/* Has the reader make @file of @layers. With @kept as for ws_disk_merge(), or 0 for a scrub. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_compaction_rewrite(const WsTask *task, const WsRecord *record,
                               const char *const *layers, guint kept, const WsLayerFile *file,
                               GError **error);
