#include "snapshots/oci/layout.h"

#include "snapshots/oci/blob.h"

char *
ws_layout_blob_folder(const WsReference *reference)
{
    return g_build_filename(reference->location, "blobs", "sha256", NULL);
}

static GBytes *
fetch(gconstpointer reference, const char *digest, GError **error)
{
    g_autofree char *folder = ws_layout_blob_folder(reference);
    g_autofree char *path = g_build_filename(folder, ws_digest_hex(digest), NULL);
    return ws_blob_load(path, digest, error);
}

WsManifest *
ws_layout_find_manifest(const WsReference *reference, GError **error)
{
    g_autofree char *path = g_build_filename(reference->location, "index.json", NULL);
    g_autoptr(GBytes) index = ws_blob_load(path, NULL, error);
    g_autofree char *digest = index ? ws_manifest_find_tag(index, reference->tag, error) : NULL;
    g_autoptr(GBytes) document = digest ? fetch(reference, digest, error) : NULL;
    return document ? ws_manifest_resolve(document, fetch, reference, error) : NULL;
}
