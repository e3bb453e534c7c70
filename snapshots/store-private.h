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

/* The sole right, among this store's threads, to work on @key. Waits for its present holder. */
typedef struct WsStoreClaim WsStoreClaim;
G_GNUC_WARN_UNUSED_RESULT
WsStoreClaim *ws_store_claim(WsStore *self, const char *key, GCancellable *cancellable,
                             GError **error);
void ws_store_claim_free(WsStoreClaim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsStoreClaim, ws_store_claim_free)
