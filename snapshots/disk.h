/* The files that a VM's disk is made of: a raw ext4 base, and qcow2 layers of the same size above
 * it. Sizes are in bytes, and multiples of 512. Both functions refuse a @path that exists, sync
 * what they make, and leave no file if they fail. */
#pragma once
#include "common/progress.h"
#include "snapshots/store.h"

#define WS_DISK_DEFAULT_SIZE (G_GUINT64_CONSTANT(32) << 30)

/* Restores @commit as a sparse ext4 disk. A @size of 0 means WS_DISK_DEFAULT_SIZE; one that the
 * commit does not fit in is WS_ERROR_INVALID. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_disk_build(WsStore *store, const char *commit, guint64 size, const char *path,
                       const WsProgress *progress, GCancellable *cancellable, GError **error);

/* Makes an empty layer. It names no backing file: a chain is always given explicitly. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layer_create(const char *path, guint64 size, GError **error);
