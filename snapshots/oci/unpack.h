/* Layers into the store. Nothing is unpacked on the host: content goes straight into objects. */
#pragma once
#include "common/progress.h"
#include "snapshots/commit/transaction.h"
#include "snapshots/oci/blob.h"
#include "snapshots/oci/rootfs.h"

typedef struct {
    WsTransaction *transaction;
    WsRootfs *rootfs;
    const WsProgress *progress;
    GCancellable *cancellable;
    guint64 bytes_done; /* of all layers so far */
    guint64 bytes_total;
} WsUnpacker;

/* Applies a plain, gzip or zstd tar file to the rootfs, and verifies its digest. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_unpack_layer(WsUnpacker *unpacker, WsBlob *blob, GError **error);
