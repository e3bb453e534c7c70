/* The refs below workspaces/, which show stock `ostree` what the catalog says. The catalog is what
 * counts: a ref may come a little later than its row, and go a little later. */
#pragma once
#include "workspaced/core/checkpoints.h"
#include "workspaced/core/core.h"
#include "workspaced/core/records.h"

#define WS_REFS_PREFIX "workspaces/"

/* The ref of a checkpoint; of the workspace's image if @number is 0. */
char *ws_refs_name(const char *workspace_id, gint64 number);

/* The commit that each ref should have, by the ref's name. @workspace_id is NULL for all. */
GHashTable *ws_refs_expected(WsCatalog *catalog, const char *workspace_id, GError **error);

/* Sets those of a workspace that are missing or wrong. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_refs_publish(const WsTask *task, const WsRecord *record, GError **error);

/* Sets that of @checkpoint, which has just got its commit, in each workspace that shares it. The
 * store must be held. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_refs_publish_copies(WsCore *core, const WsCheckpoint *checkpoint, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_refs_remove_all(WsStore *store, const char *workspace_id, GError **error);
