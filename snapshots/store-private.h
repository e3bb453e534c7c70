/* What the rest of this folder needs of a store. */
#pragma once
#include <ostree.h>

#include "snapshots/store.h"

/* The shared handle, borrowed. It is for reading: a handle has room for only one transaction. */
OstreeRepo *ws_store_repo(WsStore *self);

const char *ws_store_path(WsStore *self);

/* WS_ERROR_INVALID unless @ref can name a ref. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_store_check_ref(const char *ref, GError **error);
