/* One folder of a disk as OSTree objects: a tree of what OSTree can hold, and a side tree under
 * /meta whose "entries" file has a record for every entry. */
#pragma once
#include "snapshots/commit/transaction.h"

/* Stores @folder with its sorted @entries, which must be stored already if they are regular files,
 * links or folders. Sets @folder->object and @folder->side_tree. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_folder_write(WsTransaction *transaction, WsEntry *folder, const GPtrArray *entries,
                         GError **error);

/* The entry of the top folder, given the root tree of a commit. */
G_GNUC_WARN_UNUSED_RESULT
WsEntry *ws_folder_load_top(WsStore *store, const char *root_tree, GError **error);

/* The sorted entries of @folder. Anything missing or malformed is WS_ERROR_CORRUPT. */
G_GNUC_WARN_UNUSED_RESULT
GPtrArray *ws_folder_load(WsStore *store, const WsEntry *folder, GError **error);

/* The stored bytes of a regular @file. */
G_GNUC_WARN_UNUSED_RESULT
GInputStream *ws_folder_open_file(WsStore *store, const WsEntry *file, GError **error);
