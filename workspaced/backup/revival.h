/* The workspaces of a restored catalog become stopped ones like any other. */
#pragma once
#include "common/progress.h"
#include "snapshots/store.h"
#include "workspaced/core/catalog.h"

/* Gives each a disk, built from its latest checkpoint, and marks as lost the jobs that ran. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_revive_workspaces(WsCatalog *catalog, WsStore *store, const WsProgress *progress,
                              GError **error);
