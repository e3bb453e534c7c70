/* DIGEST.tar is a Feature. HASH.name has the digest that the reference with that hash last led to.
 */
#include "workspaced/build/feature-cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/files.h"
#include "snapshots/failure.h"
#include "snapshots/oci/reference.h"
#include "workspaced/build/caches.h"
#include "workspaced/build/feature-fetch.h"

static char *
cache_path(const WsBuildSite *site, const char *hex, const char *suffix)
{
    g_autofree char *name = g_strconcat(hex, suffix, NULL);
    return ws_cache_path(site->user, WS_CACHE_FEATURES, name);
}

static char *
name_path(const WsBuildSite *site, const WsFeatureReference *reference)
{
    g_autofree char *name = ws_feature_reference_format(reference);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    return cache_path(site, hash, ".name");
}

static int
open_kept(const WsBuildSite *site, const char *digest, GError **error)
{
    g_autofree char *path = cache_path(site, ws_digest_hex(digest), ".tar");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        ws_error_set_errno(error, "cannot read %s", path);
    return fd;
}

/* @prefix is the Feature's folder in @files, with a slash; or "". */
static WsFeature *
read_feature(WsFiles *files, const char *prefix, const char *shown_prefix, const char *digest,
             GError **error)
{
    g_autofree char *path = g_strconcat(prefix, WS_FEATURE_FILE, NULL);
    g_autofree char *script = g_strconcat(prefix, WS_FEATURE_SCRIPT, NULL);
    if (!ws_files_has(files, path) || !ws_files_has(files, script))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "it has no %s",
                            ws_files_has(files, path) ? script : path);
    g_autofree char *shown = g_strconcat(shown_prefix, WS_FEATURE_FILE, NULL);
    g_autofree char *text = ws_files_read_text(files, path, error);
    return text == NULL ? NULL : ws_feature_parse(shown, text, digest, error);
}

static const char *
folder_of(const WsFeatureReference *local)
{
    return g_str_has_prefix(local->name, "./") ? local->name + 2 : local->name;
}

static WsFeature *
load_local(const WsBuildSite *site, const WsFeatureReference *reference, GError **error)
{
    g_autofree char *hex = ws_files_digest(site->files, folder_of(reference), NULL, NULL, error);
    if (hex == NULL)
        return NULL;
    g_autofree char *digest = g_strconcat("sha256:", hex, NULL);
    g_autofree char *prefix = g_strconcat(folder_of(reference), "/", NULL);
    return read_feature(site->files, prefix, prefix, digest, error);
}

static WsFeature *
read_tar(int fd, const WsFeatureReference *reference, const char *digest, GError **error)
{
    g_autoptr(WsFiles) files = ws_files_of_tar(fd);
    g_autofree char *shown_prefix = g_strconcat(reference->name, "/", NULL);
    return read_feature(files, "", shown_prefix, digest, error);
}

static gboolean
keep(const WsBuildSite *site, const char *partial, const char *digest, const char *name_file,
     GError **error)
{
    g_autofree char *folder = ws_cache_path(site->user, WS_CACHE_FEATURES, NULL);
    g_autofree char *path = cache_path(site, ws_digest_hex(digest), ".tar");
    return ws_make_folder(folder, error) && ws_sync_file(partial, error) &&
           (rename(partial, path) == 0 || ws_fail_errno(error, "cannot write %s", path)) &&
           (name_file == NULL || ws_publish_file(name_file, digest, error));
}

/* What a lockfile asked for says nothing of what the tag stands for now. */
static WsFeature *
fetch(const WsBuildSite *site, const WsFeatureReference *reference, const char *wanted,
      GError **error)
{
    g_autoptr(WsScratch) scratch = ws_scratch_new(site->scratch_folder, error);
    if (scratch == NULL)
        return NULL;
    g_autofree char *partial = g_build_filename(scratch, "feature.tar", NULL);
    ws_autofd int fd = open(partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return ws_fail_errno_null(error, "cannot write %s", partial);
    g_autofree char *digest = ws_feature_fetch(site, reference, wanted, fd, error);
    g_autoptr(WsFeature) feature = digest == NULL ? NULL : read_tar(fd, reference, digest, error);
    g_autofree char *name_file = wanted == NULL ? name_path(site, reference) : NULL;
    if (feature == NULL || !keep(site, partial, digest, name_file, error))
        return ws_adopt_null(error, WS_ERROR_FAILED);
    return g_steal_pointer(&feature);
}

WsFeature *
ws_feature_cache_load(const WsFeatureReference *reference, const char *digest, gconstpointer site,
                      GError **error)
{
    if (reference->kind == WS_FEATURE_LOCAL)
        return load_local(site, reference, error);

    g_autofree char *known = g_strdup(digest);
    g_autofree char *name_file = name_path(site, reference);
    if (known == NULL && !((const WsBuildSite *)site)->pull)
        g_file_get_contents(name_file, &known, NULL, NULL);
    ws_autofd int fd = ws_digest_hex(known) != NULL ? open_kept(site, known, NULL) : -1;
    return fd >= 0 ? read_tar(fd, reference, known, error) : fetch(site, reference, digest, error);
}

int
ws_feature_cache_open(const WsBuildSite *site, const WsFeatureStep *step, GError **error)
{
    if (step->reference->kind != WS_FEATURE_LOCAL)
        return open_kept(site, step->feature->digest, error);
    ws_autofd int fd = ws_build_site_open_scratch(site, error);
    if (fd < 0 || !ws_files_pack(site->files, folder_of(step->reference), fd, error))
        return -1;
    lseek(fd, 0, SEEK_SET);
    return g_steal_fd(&fd);
}
