/* An OSTree tree object: names, each with the checksums of what it names. */
#pragma once
#include "snapshots/commit/transaction.h"

typedef struct WsListing WsListing;

WsListing *ws_listing_new(void);
void ws_listing_free(WsListing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsListing, ws_listing_free)

/* Names are UTF-8, and may come in any order. */
void ws_listing_add_file(WsListing *self, const char *name, const char *object);
void ws_listing_add_folder(WsListing *self, const char *name, const char *tree,
                           const char *attributes);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_listing_write(WsListing *self, WsTransaction *transaction,
                          char out_checksum[WS_CHECKSUM_SIZE], GError **error);

/* These two fail with WS_ERROR_CORRUPT: a commit names nothing that is not there. */
G_GNUC_WARN_UNUSED_RESULT
WsListing *ws_listing_load(WsStore *store, const char *checksum, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_listing_find(const WsListing *self, const char *name, gboolean is_folder,
                         char out_checksum[WS_CHECKSUM_SIZE], GError **error);
