/* What an export says of its workspace, ahead of the commits (docs/storage-format.md). */
#pragma once
#include "snapshots/pack.h"
#include "workspaced/core/checkpoints.h"

/* Each of @checkpoints has a commit. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_inventory_write(WsPackWriter *writer, const WsRecord *record,
                            const GPtrArray *checkpoints, GError **error);

typedef struct {
    /* A new one, with the head, the image and the lifecycle. Its order grants nothing, and names
     * nothing of this host. */
    WsRecord *record;
    GPtrArray *checkpoints; /* WsCheckpoints that were born in it, oldest first */
} WsInventory;

void ws_inventory_free(WsInventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsInventory, ws_inventory_free)

/* Trusts nothing that it reads. */
WsInventory *ws_inventory_read(WsPackReader *pack, GError **error);
