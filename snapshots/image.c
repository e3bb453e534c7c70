#include "snapshots/image.h"

#include "common/files.h"
#include "snapshots/commit/writer.h"
#include "snapshots/failure.h"
#include "snapshots/oci/layout.h"
#include "snapshots/oci/skopeo.h"
#include "snapshots/oci/unpack.h"

typedef struct {
    WsStore *store;
    const WsReference *reference;
    WsScratch *scratch; /* NULL for a layout */
    const WsProgress *progress;
    GCancellable *cancellable;
} Getter;

void
ws_image_free(WsImage *self)
{
    if (self == NULL)
        return;
    g_free(self->digest);
    g_free(self->commit);
    g_free(self->user);
    g_strfreev(self->env);
    g_free(self->metadata);
    g_free(self);
}

static WsImage *
load_image(WsStore *store, const char *commit, GError **error)
{
    g_autoptr(GVariant) metadata = ws_commit_load_metadata(store, commit, error);
    if (metadata == NULL)
        return NULL;
    const char *digest = NULL;
    const char *config = NULL;
    if (!g_variant_lookup(metadata, WS_KEY_IMAGE_DIGEST, "&s", &digest) ||
        !g_variant_lookup(metadata, WS_KEY_IMAGE_CONFIG, "&s", &config))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "commit %s is not an image", commit);

    WsImage *image = ws_image_parse_config(config, error);
    if (image != NULL) {
        image->digest = g_strdup(digest);
        image->commit = g_strdup(commit);
    }
    return image;
}

static char *
load_config(const char *blob_folder, const char *digest, GError **error)
{
    g_autofree char *path = g_build_filename(blob_folder, ws_digest_hex(digest), NULL);
    g_autoptr(GBytes) bytes = ws_blob_load(path, digest, error);
    if (bytes == NULL)
        return NULL;
    gsize size = 0;
    const char *text = g_bytes_get_data(bytes, &size);
    g_autofree char *config = g_strndup(size == 0 ? "" : text, size);
    g_autoptr(WsImage) usable = ws_image_parse_config(config, error);
    return usable == NULL ? NULL : g_steal_pointer(&config);
}

static char *
import(const Getter *self, const WsManifest *manifest, const char *blob_folder, const char *ref,
       GError **error)
{
    g_autofree char *config = load_config(blob_folder, manifest->config, error);
    g_autoptr(WsTransaction) transaction =
        config == NULL ? NULL : ws_transaction_begin(self->store, self->cancellable, error);
    if (transaction == NULL)
        return NULL;

    g_autoptr(WsRootfs) rootfs = ws_rootfs_new();
    WsUnpacker unpacker = {transaction,       rootfs, self->progress,
                           self->cancellable, 0,      manifest->size};
    for (guint i = 0; i < manifest->layers->len; i++) {
        g_autoptr(WsBlob) blob = ws_blob_open(blob_folder, manifest->layers->pdata[i], error);
        if (blob == NULL || !ws_unpack_layer(&unpacker, blob, error))
            return NULL;
    }

    /* With no time and no name in it, an image has the same commit in every store. */
    WsCommitInfo info = {
        .subject = "Image", .image_digest = manifest->digest, .image_config = config};
    g_autoptr(WsCommitWriter) writer = ws_commit_writer_new(transaction, NULL);
    if (!ws_rootfs_send(rootfs, ws_commit_writer_sink(writer), error))
        return NULL;
    return ws_commit_writer_finish(writer, &info, ref, error);
}

static char *
fetch_commit(const Getter *self, GError **error)
{
    WsSkopeo skopeo = {self->reference, self->scratch, self->cancellable};
    gboolean in_place = self->reference->kind == WS_REFERENCE_LAYOUT;
    g_autoptr(WsManifest) manifest = in_place ? ws_layout_find_manifest(self->reference, error)
                                              : ws_skopeo_find_manifest(&skopeo, error);
    if (manifest == NULL)
        return NULL;

    g_autofree char *ref = g_strconcat("images/sha256/", ws_digest_hex(manifest->digest), NULL);
    g_autoptr(WsStoreClaim) claim = ws_store_claim(self->store, ref, self->cancellable, error);
    char *commit = NULL;
    if (claim == NULL || !ws_store_get_ref(self->store, ref, &commit, error) || commit != NULL)
        return commit;

    g_autofree char *blob_folder =
        in_place ? ws_layout_blob_folder(self->reference)
                 : ws_skopeo_fetch_blobs(&skopeo, manifest, self->progress, error);
    return blob_folder == NULL ? NULL : import(self, manifest, blob_folder, ref, error);
}

/* A name has characters that a ref may not, so the ref is its hash. */
static char *
ref_of_name(const WsReference *reference)
{
    g_autofree char *name = ws_reference_format(reference, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    return g_strconcat("images/names/", hash, NULL);
}

static char *
find_commit(Getter *self, const WsImageRequest *request, GError **error)
{
    if (self->reference->kind == WS_REFERENCE_LAYOUT)
        return fetch_commit(self, error);

    gboolean is_named = self->reference->kind == WS_REFERENCE_REGISTRY;
    g_autofree char *name_ref = ref_of_name(self->reference);
    g_autofree char *commit = NULL;
    if (is_named && !request->pull &&
        (!ws_store_get_ref(self->store, name_ref, &commit, error) || commit != NULL))
        return g_steal_pointer(&commit);

    ws_progress_step(self->progress, "Looking up %s", request->reference);
    g_autofree char *parent = g_canonicalize_filename(request->scratch_folder, NULL);
    g_autoptr(WsScratch) scratch = self->scratch = ws_scratch_new(parent, error);
    commit = scratch == NULL ? NULL : fetch_commit(self, error);
    if (commit == NULL || (is_named && !ws_store_set_ref(self->store, name_ref, commit, error)))
        return NULL;
    return g_steal_pointer(&commit);
}

WsImage *
ws_image_get(WsStore *store, const WsImageRequest *request, const WsProgress *progress,
             GCancellable *cancellable, GError **error)
{
    g_autoptr(WsReference) reference = ws_reference_parse(request->reference, error);
    if (reference == NULL)
        return NULL;
    Getter getter = {store, reference, NULL, progress, cancellable};
    g_autofree char *commit = find_commit(&getter, request, error);
    WsImage *image = commit == NULL ? NULL : load_image(store, commit, error);
    if (image == NULL)
        g_prefix_error(error, "cannot get the image %s: ", request->reference);
    return image;
}
