/* A commit, seen as the disk that it restores. Paths are absolute disk paths in raw bytes, such as
 * /rootfs/etc/passwd. No link is followed, and ".." names nothing. */
#pragma once
#include "snapshots/entry.h"
#include "snapshots/store.h"

/* For one thread at a time. The store must outlive it. */
typedef struct WsTree WsTree;

/* WS_ERROR_NOT_FOUND: no such commit. _UNSUPPORTED: it has a later format. */
G_GNUC_WARN_UNUSED_RESULT
WsTree *ws_tree_open(WsStore *store, const char *commit, GError **error);
void ws_tree_free(WsTree *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsTree, ws_tree_free)

/* The caller owns what these return. Nothing at @path is WS_ERROR_NOT_FOUND; the wrong kind of
 * entry is WS_ERROR_INVALID. */
G_GNUC_WARN_UNUSED_RESULT
WsEntry *ws_tree_lookup(WsTree *self, const char *path, GError **error);

/* The same, but nothing at @path gives NULL and is no failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tree_find(WsTree *self, const char *path, WsEntry **out_entry, GError **error);

/* A folder's WsEntry items, sorted by name. */
G_GNUC_WARN_UNUSED_RESULT
GPtrArray *ws_tree_list(WsTree *self, const char *path, GError **error);

/* A regular file's bytes, with zeros for its holes. The stream may outlive the tree. */
G_GNUC_WARN_UNUSED_RESULT
GInputStream *ws_tree_read(WsTree *self, const char *path, GError **error);
