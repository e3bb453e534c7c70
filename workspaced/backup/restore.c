#include "workspaced/backup/restore.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/backup.h"
#include "common/fd.h"
#include "common/places.h"
#include "snapshots/census.h"
#include "snapshots/failure.h"
#include "snapshots/sha256.h"
#include "snapshots/verify.h"
#include "workspaced/backup/manifest.h"
#include "workspaced/backup/revival.h"
#include "workspaced/backup/still.h"

#define UNFINISHED "restoring"
#define SPARE_CONFIG "config.json.restored"

/* What a state folder may have and still count as empty. */
static const char *const harmless[] = {WS_DAEMON_LOCK, WS_DAEMON_LOG, WS_MANIFEST_CONFIG,
                                       "lost+found", NULL};

static gboolean
is_in_home(const char *name)
{
    g_autofree char *path = ws_home_path(name);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

gboolean
ws_restore_check_finished(GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    return !is_in_home(UNFINISHED) ||
           ws_fail(error, WS_ERROR_CONFLICT,
                   "a restore into %s was cut short; run `workspaced --restore DIR` again", home);
}

static gboolean
check_empty(GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    struct stat status;
    if (stat(home, &status) == 0 && status.st_uid != geteuid())
        return ws_fail(error, WS_ERROR_DENIED,
                       "%s belongs to another user; restore as the one who runs the daemon", home);
    if (is_in_home(UNFINISHED))
        return TRUE;
    g_autoptr(GDir) listing = g_dir_open(home, 0, error);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (!g_strv_contains(harmless, name))
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "the state folder %s is not empty, as it has %s; move its contents "
                           "away, or set WORKSPACED_HOME to a new one",
                           home, name);
    }
    return listing != NULL;
}

/* Removes all that a restore has made, but for its mark. */
static gboolean
clear_home(GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    g_autoptr(GDir) listing = g_dir_open(home, 0, error);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *path = ws_home_path(name);
        if (!g_strv_contains(harmless, name) && !g_str_equal(name, UNFINISHED) &&
            !ws_remove_tree(path, error))
            return FALSE;
    }
    return listing != NULL;
}

static WsBackupManifest *
load_manifest(const char *backup, GError **error)
{
    g_autofree char *path = g_build_filename(backup, WS_BACKUP_MANIFEST, NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!ws_backup_check_format(backup, error))
        return NULL;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "%s has no manifest, so no backup into it was ever finished", backup);
    return g_file_get_contents(path, &text, &size, error)
               ? ws_backup_manifest_parse(text, size, error)
               : NULL;
}

/* @checksum is NULL for an object, which is checked as a part of its commit. */
static gboolean
copy_piece(const char *backup, const char *piece, const char *checksum, const char *name,
           GError **error)
{
    g_autofree char *source = g_build_filename(backup, piece, NULL);
    g_autoptr(GMappedFile) content = g_mapped_file_new(source, FALSE, error);
    if (content == NULL)
        return ws_fail_in(error, "the backup is damaged");
    const char *bytes = g_mapped_file_get_contents(content);
    gsize size = g_mapped_file_get_length(content);
    char actual[WS_CHECKSUM_SIZE];
    if (checksum != NULL)
        ws_sha256(bytes, size, actual);
    if (checksum != NULL && !g_str_equal(actual, checksum))
        return ws_fail(error, WS_ERROR_CORRUPT,
                       "the backup is damaged: %s, which holds %s, does not match its checksum",
                       piece, name);

    g_autofree char *path = ws_home_path(name);
    g_autofree char *folder = g_path_get_dirname(path);
    if (!ws_make_folder(folder, error))
        return FALSE;
    ws_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && ws_fd_write_all(fd, bytes, size)) ||
           ws_fail_errno(error, "cannot write %s", path);
}

static gboolean
copy_files(const char *backup, const WsBackupManifest *manifest, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, manifest->files);
    for (gpointer name, checksum; g_hash_table_iter_next(&each, &name, &checksum);) {
        g_autofree char *piece = g_strconcat(WS_BACKUP_FILES "/", checksum, NULL);
        if (!copy_piece(backup, piece, checksum,
                        g_str_equal(name, WS_MANIFEST_CONFIG) ? SPARE_CONFIG : name, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
copy_object(const char *piece, guint64 size, gpointer backup, GError **error)
{
    g_autofree char *name = g_build_filename("repo", piece, NULL);
    return !g_str_has_prefix(piece, WS_BACKUP_OBJECTS) ||
           copy_piece(backup, piece, NULL, name, error);
}

/* A backup that was interrupted has left objects that belong to no whole commit. */
static gboolean
verify_and_sweep(WsStore *store, const GPtrArray *commits, GError **error)
{
    g_autoptr(WsVerifier) verifier = ws_verifier_new(store, NULL);
    g_autoptr(WsCensus) census = ws_census_new(store, NULL);
    for (guint i = 0; i < commits->len; i++) {
        if (!ws_verifier_check(verifier, commits->pdata[i], error) ||
            !ws_census_add(census, commits->pdata[i], WS_OWNER_FIRST, WS_OWNER_FIRST, error))
            return ws_fail_in(error, "the backup is damaged");
    }
    return ws_census_sweep(census, &(guint64){0}, error);
}

static gboolean
set_refs(WsStore *store, GHashTable *refs, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (gpointer ref, commit; g_hash_table_iter_next(&each, &ref, &commit);) {
        if (!ws_store_set_ref(store, ref, commit, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
fill_home(const char *backup, const WsBackupManifest *manifest, const WsProgress *progress,
          GError **error)
{
    g_autofree char *catalog_path = ws_home_path(WS_MANIFEST_CATALOG);
    g_autofree char *repo = ws_home_path("repo");
    g_autoptr(WsCatalog) catalog =
        copy_files(backup, manifest, error) ? ws_catalog_open(catalog_path, error) : NULL;
    g_autoptr(GPtrArray) commits =
        catalog == NULL ? NULL : ws_still_list_commits(catalog, manifest->refs, error);
    g_autoptr(WsStore) store = commits == NULL ? NULL : ws_store_open(repo, error);
    if (store == NULL)
        return FALSE;
    ws_progress_step(progress, "Copying and checking the history");
    return ws_backup_visit_pieces(backup, copy_object, (gpointer)backup, error) &&
           verify_and_sweep(store, commits, error) && set_refs(store, manifest->refs, error) &&
           ws_revive_workspaces(catalog, store, progress, error);
}

static gboolean
place_config(const WsProgress *progress, GError **error)
{
    g_autofree char *spare = ws_home_path(SPARE_CONFIG);
    g_autofree char *path = ws_home_path(WS_MANIFEST_CONFIG);
    if (!is_in_home(SPARE_CONFIG))
        return TRUE;
    if (!is_in_home(WS_MANIFEST_CONFIG))
        return rename(spare, path) == 0 || ws_fail_errno(error, "cannot write %s", path);
    ws_progress_step(progress, "Keeping %s; the backup's is beside it as " SPARE_CONFIG, path);
    return TRUE;
}

static gboolean
sync_home(GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    ws_autofd int fd = open(home, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && syncfs(fd) == 0) || ws_fail_errno(error, "cannot sync %s", home);
}

gboolean
ws_restore_backup(const char *backup, const WsProgress *progress, GError **error)
{
    g_autofree char *mark = ws_home_path(UNFINISHED);
    ws_autofd int lock = check_empty(error) ? ws_backup_lock(backup, error) : -1;
    g_autoptr(WsBackupManifest) manifest = lock < 0 ? NULL : load_manifest(backup, error);
    if (manifest == NULL || !ws_publish_file(mark, "", error))
        return FALSE;
    if (clear_home(error) && fill_home(backup, manifest, progress, error) &&
        place_config(progress, error) && sync_home(error))
        return ws_remove_tree(mark, error) && sync_home(error);
    if (clear_home(NULL))
        ws_remove_tree(mark, NULL);
    return FALSE;
}
