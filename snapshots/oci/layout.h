/* An OCI layout is read where it lies: it is already what skopeo would copy it to. */
#pragma once
#include "snapshots/oci/manifest.h"
#include "snapshots/oci/reference.h"

G_GNUC_WARN_UNUSED_RESULT
WsManifest *ws_layout_find_manifest(const WsReference *reference, GError **error);

/* The folder that ws_blob_open() takes. */
char *ws_layout_blob_folder(const WsReference *reference);
