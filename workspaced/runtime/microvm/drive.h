/* A running VM's chain of layers. QEMU gets each as a descriptor, and never learns a path. The
 * layer at depth N, counting from 0 at the bottom, is the block node "layerN". */
#pragma once
#include "workspaced/runtime/microvm/qmp.h"

/* Puts the chain in the placeholder's place. Only its last layer can be written. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_drive_attach(WsQmp *qmp, const char *const *layers, guint64 size, GError **error);

/* Puts the empty layer at @path on a chain of @depth layers, and takes away QEMU's means to write
 * the one below. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_drive_push(WsQmp *qmp, const char *path, guint depth, GError **error);

/* For an adopted VM, whose chain should be @layers: finishes a push that was cut short. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_drive_reconcile(WsQmp *qmp, const char *const *layers, GError **error);
