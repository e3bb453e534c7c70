/* What the rest of this folder needs of a store. */
#pragma once
#include <ostree.h>

#include "snapshots/store.h"

/* The shared handle, borrowed. It is for reading: a handle has room for only one transaction. */
OstreeRepo *ws_store_repo(WsStore *self);

const char *ws_store_path(WsStore *self);

/* Remembers, as far as there is room, the side trees below which there is no hard link. As they are
 * named by their content, that never goes stale. */
void ws_store_note_plain(WsStore *self, const char *side_tree);
gboolean ws_store_knows_plain(WsStore *self, const char *side_tree);

/* WS_ERROR_INVALID unless @ref can name a ref. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_store_check_ref(const char *ref, GError **error);
