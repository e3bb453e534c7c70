#include "workspaced/build/feature-fetch.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/files.h"
#include "snapshots/failure.h"
#include "snapshots/oci/blob.h"
#include "snapshots/oci/skopeo.h"
#include "workspaced/build/feature-download.h"
#include "workspaced/build/feature-tar.h"

#define MAX_MINUTES 5

/* A cancellable that follows another, and that the main loop cancels when the time is up. */
typedef struct {
    GCancellable *cancellable;
    GSource *timer;
} Limit;

static gboolean
on_limit(gpointer cancellable)
{
    g_cancellable_cancel(cancellable);
    return G_SOURCE_REMOVE;
}

static Limit
limit_start(GCancellable *outer)
{
    Limit limit = {g_cancellable_new(), g_timeout_source_new_seconds(MAX_MINUTES * 60)};
    g_autoptr(GSource) follower = g_cancellable_source_new(outer);
    g_source_set_dummy_callback(follower);
    g_source_add_child_source(limit.timer, follower);
    g_source_set_callback(limit.timer, on_limit, g_object_ref(limit.cancellable), g_object_unref);
    g_source_attach(limit.timer, NULL);
    return limit;
}

static void
limit_clear(Limit *limit)
{
    g_source_destroy(limit->timer);
    g_source_unref(limit->timer);
    g_object_unref(limit->cancellable);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Limit, limit_clear)

static gboolean
repack_layer(const char *folder, const char *digest, int output, GError **error)
{
    g_autoptr(WsBlob) blob = ws_blob_open(folder, digest, error);
    if (blob == NULL || !ws_blob_verify(blob, error))
        return FALSE;
    g_autofree char *path = g_build_filename(folder, ws_digest_hex(digest), NULL);
    ws_autofd int input = open(path, O_RDONLY | O_CLOEXEC);
    return input < 0 ? ws_fail_errno(error, "cannot read %s", path)
                     : ws_feature_repack(input, output, error);
}

static char *
fetch_artifact(const WsBuildSite *site, const WsFeatureReference *feature, const char *digest,
               int output, GCancellable *cancellable, GError **error)
{
    g_autofree char *name = digest != NULL ? g_strconcat(feature->name, "@", digest, NULL)
                                           : ws_feature_reference_format(feature);
    g_autoptr(WsReference) reference = ws_reference_parse(name, error);
    if (reference != NULL && reference->kind != WS_REFERENCE_REGISTRY)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "it is not the name of anything in a registry");
    g_autoptr(WsScratch) scratch = reference ? ws_scratch_new(site->scratch_folder, error) : NULL;
    WsImageAccess access = ws_build_site_access(site);
    WsSkopeo skopeo = {reference, scratch, cancellable, &access};
    g_autoptr(WsManifest) manifest = scratch ? ws_skopeo_find_manifest(&skopeo, error) : NULL;
    if (manifest == NULL)
        return NULL;
    if (manifest->layers->len != 1)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "it has %u layers, and a Feature has one; is it an image?",
                            manifest->layers->len);
    if (manifest->size > WS_FEATURE_MAX_BYTES)
        return ws_fail_null(error, WS_ERROR_INVALID, "it is larger than %d MiB",
                            WS_FEATURE_MAX_MIB);

    g_autofree char *blobs = ws_skopeo_fetch_blobs(&skopeo, manifest, NULL, error);
    return blobs != NULL && repack_layer(blobs, manifest->layers->pdata[0], output, error)
               ? g_strdup(manifest->digest)
               : NULL;
}

static char *
fetch_tarball(const WsBuildSite *site, const WsFeatureReference *feature, int output,
              GCancellable *cancellable, GError **error)
{
    ws_autofd int packed = ws_build_site_open_scratch(site, error);
    if (packed < 0)
        return NULL;
    g_auto(GStrv) urls = ws_feature_reference_urls(feature);
    g_autofree char *digest = NULL;
    for (GStrv url = urls; digest == NULL; url++) {
        g_autoptr(GError) failure = NULL;
        digest = ws_feature_download(site->gate, site->grants->is_trusted, *url, packed,
                                     cancellable, &failure);
        if (digest == NULL && (url[1] == NULL || failure->code != WS_ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    lseek(packed, 0, SEEK_SET);
    return ws_feature_repack(packed, output, error) ? g_steal_pointer(&digest) : NULL;
}

char *
ws_feature_fetch(const WsBuildSite *site, const WsFeatureReference *reference, const char *digest,
                 int output, GError **error)
{
    ws_progress_step(site->progress, "Fetching the Feature %s", reference->text);
    g_auto(Limit) limit = limit_start(site->cancellable);
    char *found = reference->kind == WS_FEATURE_OCI
                      ? fetch_artifact(site, reference, digest, output, limit.cancellable, error)
                      : fetch_tarball(site, reference, output, limit.cancellable, error);
    if (found != NULL || !g_cancellable_is_cancelled(limit.cancellable) ||
        g_cancellable_is_cancelled(site->cancellable))
        return found;
    g_clear_error(error);
    return ws_fail_null(error, WS_ERROR_TIMED_OUT, "it took more than %d minutes", MAX_MINUTES);
}
