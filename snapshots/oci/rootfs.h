/* An image's layers merged in memory. Only names and attributes are held: a file's content is in
 * the store already. Paths are the image's own, and cannot leave it: ".." stops at its top, and
 * symbolic links on the way are followed inside it. */
#pragma once
#include "snapshots/stream/sink.h"

typedef struct WsRootfs WsRootfs;

WsRootfs *ws_rootfs_new(void);
void ws_rootfs_free(WsRootfs *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsRootfs, ws_rootfs_free)

/* What was added so far becomes the lower layers, which are all that a whiteout can hide. */
void ws_rootfs_begin_layer(WsRootfs *self);

/* Whether @path is a whiteout or an opaque marker, and so for ws_rootfs_add_whiteout(). */
gboolean ws_rootfs_is_whiteout(const char *path);

/* Missing folders on the way are made. The name in @entry is ignored. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rootfs_add(WsRootfs *self, const char *path, const WsEntry *entry, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rootfs_add_hard_link(WsRootfs *self, const char *path, const char *target,
                                 GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rootfs_add_whiteout(WsRootfs *self, const char *path, GError **error);

/* Sends a whole disk to @sink: the image under /rootfs, and an empty /docker and /volumes. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rootfs_send(WsRootfs *self, WsSink *sink, GError **error);
