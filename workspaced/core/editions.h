/* Each rebuild starts an edition of a workspace: a config, a plan and an image. A checkpoint
 * belongs to one, and its disk is only ever started with that. The record holds the edition of the
 * present state, and the others are on a shelf in the catalog. */
#pragma once
#include "workspaced/core/core.h"
#include "workspaced/core/records.h"

/* The record of a workspace, with @edition in the place of its own. */
WsRecord *ws_edition_load(WsCore *core, const char *workspace_id, gint64 edition, GError **error);

/* Swaps the editions of the two. */
void ws_edition_swap(WsRecord *record, WsRecord *other);

/* Within a transaction: puts the edition of @record on the shelf of @workspace_id. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_edition_shelve(WsCatalog *catalog, const char *workspace_id, const WsRecord *record,
                           GError **error);

/* Within a transaction: gives @fork all editions of its origin. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_editions_inherit(WsCatalog *catalog, const WsRecord *fork, GError **error);

/* Removes from all shelves those that no checkpoint belongs to. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_editions_collect(WsCatalog *catalog, GError **error);
