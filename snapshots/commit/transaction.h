/* Writing OSTree objects on all cores. The calling thread only hashes, so an object's checksum is
 * known at once; workers compress and write those that the store lacks. A worker's failure comes
 * out of a later call. For one thread at a time. */
#pragma once
#include "snapshots/entry.h"
#include "snapshots/store-private.h"

typedef struct WsTransaction WsTransaction;

G_GNUC_WARN_UNUSED_RESULT
WsTransaction *ws_transaction_begin(WsStore *store, GCancellable *cancellable, GError **error);

/* Aborts it, unless it was finished. */
void ws_transaction_free(WsTransaction *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsTransaction, ws_transaction_free)

WsStore *ws_transaction_store(const WsTransaction *self);

/* Stores a regular file, whose stored bytes are in @content, or a symbolic link (@content is
 * NULL). Sets @entry->object. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_transaction_add_file(WsTransaction *self, WsEntry *entry, GInputStream *content,
                                 GError **error);

/* Stores the owner, mode and xattrs of @folder. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_transaction_add_folder_attributes(WsTransaction *self, const WsEntry *folder,
                                              char out_checksum[WS_CHECKSUM_SIZE], GError **error);

/* Stores a tree or a commit. Takes @variant if it is floating. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_transaction_add_variant(WsTransaction *self, OstreeObjectType type, GVariant *variant,
                                    char out_checksum[WS_CHECKSUM_SIZE], GError **error);

/* Makes all objects durable, and then points @ref at @commit unless it is NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_transaction_finish(WsTransaction *self, const char *ref, const char *commit,
                               GError **error);
