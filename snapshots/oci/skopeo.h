/* Images from a registry or a Docker archive, through skopeo. */
#pragma once
#include "snapshots/oci/manifest.h"
#include "snapshots/oci/reference.h"

typedef struct {
    const WsReference *reference;
    const char *scratch_folder; /* absolute, and this fetch's own */
    GCancellable *cancellable;
    const WsImageAccess *access;
} WsSkopeo;

G_GNUC_WARN_UNUSED_RESULT
WsManifest *ws_skopeo_find_manifest(const WsSkopeo *self, GError **error);

/* Fetches the blobs of @manifest, and returns the folder that ws_blob_open() takes. */
G_GNUC_WARN_UNUSED_RESULT
char *ws_skopeo_fetch_blobs(const WsSkopeo *self, const WsManifest *manifest,
                            const WsProgress *progress, GError **error);
