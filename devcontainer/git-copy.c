#include "devcontainer/git-copy.h"

#include <fts.h>
#include <limits.h>
#include <string.h>

#include "devcontainer/beneath.h"
#include "devcontainer/git-config.h"
#include "devcontainer/git-folder.h"
#include "devcontainer/git-gaps.h"
#include "devcontainer/names.h"

#define MAX_LOG_BYTES (16 * 1024 * 1024)

/* Throughout, a "name" is a path in the copy, relative to its top. */
typedef struct {
    const char *root;
    const char *fence; /* or NULL */
    const WsProgress *progress;
    WsTarEdits *edits;
    GHashTable *scrubbed; /* the paths of repositories */
    GHashTable *included; /* the paths of the files that their configs include */
} Copy;

G_GNUC_PRINTF(2, 3)
static void
warn(const Copy *copy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ws_progress_warn(copy->progress, warning);
}

static gboolean
is_plain_file(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && !g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

/* The text of @file in @folder. What cannot be searched for credentials is left out. */
static char *
read_to_scrub(Copy *copy, const char *folder, const char *file, const char *name, gsize limit)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    char *text = is_plain_file(path) ? ws_git_folder_read(folder, file, limit) : NULL;
    if (text == NULL && is_plain_file(path)) {
        ws_tar_edits_omit(copy->edits, name);
        warn(copy, "%s is left out, as it could not be searched for credentials", name);
    }
    return text;
}

static void
scrub_log(Copy *copy, const char *folder, const char *file, const char *folder_name)
{
    g_autofree char *name = g_build_filename(folder_name, file, NULL);
    g_autofree char *text = read_to_scrub(copy, folder, file, name, MAX_LOG_BYTES);
    g_autofree char *clean = text == NULL ? NULL : ws_git_scrub_urls(text);
    if (g_strcmp0(text, clean) != 0)
        ws_tar_edits_put_text(copy->edits, name, clean);
}

/* `git pull URL` writes its whole command line to the reflog. */
static void
scrub_logs(Copy *copy, const char *folder, const char *logs, const char *folder_name)
{
    g_autofree char *top = ws_beneath_resolve(folder, logs, NULL);
    FTS *walk = top == NULL ? NULL : fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, 0);
    for (const FTSENT *entry; walk != NULL && (entry = fts_read(walk)) != NULL;) {
        if (entry->fts_info == FTS_F)
            scrub_log(copy, folder, ws_path_below(entry->fts_path, folder), folder_name);
    }
    if (walk != NULL)
        fts_close(walk);
}

static gboolean
places_checkout(const WsGitSetting *setting)
{
    return g_str_equal(setting->section, "core") &&
           (g_str_equal(setting->key, "worktree") || g_str_equal(setting->key, "bare"));
}

/* Gives the text as it was, or NULL. */
static char *
scrub_config(Copy *copy, const char *folder, const char *file, const char *folder_name,
             gboolean is_moved)
{
    g_autofree char *name = g_build_filename(folder_name, file, NULL);
    char *text = read_to_scrub(copy, folder, file, name, WS_GIT_CONFIG_MAX_BYTES);
    if (text == NULL)
        return NULL;
    g_autofree char *clean = ws_git_config_scrub(text);
    g_autofree char *moved = is_moved ? ws_git_config_drop(clean, places_checkout) : NULL;
    if (!g_str_equal(text, clean))
        warn(copy, "the credentials in %s are left out of the workspace", name);
    if (is_moved || !g_str_equal(text, clean))
        ws_tar_edits_put_text(copy->edits, name, is_moved ? moved : clean);
    return text;
}

static void
scrub_config_and_includes(Copy *copy, const char *folder, const char *file, const char *name,
                          gboolean is_moved)
{
    g_autofree char *text = scrub_config(copy, folder, file, name, is_moved);
    g_autoptr(GPtrArray) settings = ws_git_config_parse(text != NULL ? text : "");
    for (guint i = 0; i < settings->len; i++) {
        const WsGitSetting *setting = settings->pdata[i];
        if (!g_str_has_prefix(setting->section, "include"))
            continue;
        g_autofree char *path = g_canonicalize_filename(setting->value, folder);
        const char *included = ws_path_below(path, folder);
        if (included != NULL && !g_str_equal(included, file) &&
            g_hash_table_add(copy->included, g_strdup(path)))
            g_free(scrub_config(copy, folder, included, name, FALSE));
    }
}

/* The files that a worktree has for itself. */
static void
scrub_own(Copy *copy, const char *own, const char *name, gboolean is_moved)
{
    scrub_config_and_includes(copy, own, "config.worktree", name, is_moved);
    scrub_log(copy, own, "FETCH_HEAD", name);
    scrub_logs(copy, own, "logs", name);
    /* Where `credential.helper store --file` is usually pointed. */
    g_autoptr(GDir) files = g_dir_open(own, 0, NULL);
    for (const char *file; files != NULL && (file = g_dir_read_name(files)) != NULL;) {
        g_autofree char *file_name = g_build_filename(name, file, NULL);
        if (g_str_has_suffix(file, "credentials"))
            ws_tar_edits_omit(copy->edits, file_name);
    }
}

static void scrub_nested(Copy *copy, const char *parent, const char *child);

/* A repository that lies in the source, with those of its submodules and worktrees. */
static void
scrub_inside(Copy *copy, const char *folder)
{
    const char *name = ws_path_below(folder, copy->root);
    if (!g_hash_table_add(copy->scrubbed, g_strdup(folder)))
        return;
    scrub_config_and_includes(copy, folder, "config", name, FALSE);
    scrub_own(copy, folder, name, FALSE);
    scrub_nested(copy, folder, "modules");
    scrub_nested(copy, folder, "worktrees");
}

/* The name of a submodule may have slashes. */
static void
scrub_nested(Copy *copy, const char *parent, const char *child)
{
    g_autofree char *folder = g_build_filename(parent, child, NULL);
    g_autoptr(GDir) children =
        g_file_test(folder, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(folder, 0, NULL);
    if (children != NULL && ws_beneath_exists(folder, "HEAD")) {
        scrub_inside(copy, folder);
        return;
    }
    for (const char *name; children != NULL && (name = g_dir_read_name(children)) != NULL;)
        scrub_nested(copy, folder, name);
}

/* Puts @part of @folder in the copy of a repository, or leaves it out if @folder has none. */
static void
take_part(Copy *copy, const char *folder, const char *part, const char *name)
{
    g_autofree char *part_name = g_build_filename(name, part, NULL);
    g_autofree char *real = ws_beneath_resolve(folder, part, NULL);
    if (real != NULL)
        ws_tar_edits_put_path(copy->edits, part_name, real);
    else
        ws_tar_edits_omit(copy->edits, part_name);
}

/* Each submodule is brought in by itself, so "modules" is not needed. */
static void
bring_in(Copy *copy, const WsGitFolder *folder, const char *name)
{
    static const char *const links[] = {"commondir", "gitdir", "locked", "modules", "worktrees"};
    static const char *const shared[] = {"config",  "hooks",       "info", "lfs",      "logs/refs",
                                         "objects", "packed-refs", "refs", "rr-cache", "shallow"};
    static const char *const unshared[] = {"info/sparse-checkout", "refs/bisect", "refs/rewritten",
                                           "refs/worktree"};
    ws_tar_edits_put_path(copy->edits, name, folder->own);
    for (gsize i = 0; i < G_N_ELEMENTS(links); i++) {
        g_autofree char *link = g_build_filename(name, links[i], NULL);
        ws_tar_edits_omit(copy->edits, link);
    }
    gboolean is_worktree = !g_str_equal(folder->own, folder->common);
    for (gsize i = 0; is_worktree && i < G_N_ELEMENTS(shared); i++)
        take_part(copy, folder->common, shared[i], name);
    for (gsize i = 0; is_worktree && i < G_N_ELEMENTS(unshared); i++)
        take_part(copy, folder->own, unshared[i], name);

    scrub_own(copy, folder->own, name, TRUE);
    scrub_config_and_includes(copy, folder->common, "config", name, TRUE);
    if (is_worktree)
        scrub_logs(copy, folder->common, "logs/refs", name);
    if (is_worktree && ws_beneath_exists(folder->common, "reftable"))
        warn(copy, "%s keeps its refs in a reftable, which a worktree's copy lacks; give a clone",
             name);
}

/* The source has another path in the workspace. */
static void
make_pointer_relative(Copy *copy, const char *checkout, const char *own, const char *name)
{
    g_autofree char *text = ws_git_folder_read(checkout, ".git", PATH_MAX);
    if (text == NULL || !g_str_has_prefix(text, "gitdir: /"))
        return;
    g_autoptr(GString) pointer = g_string_new("gitdir: ");
    for (const char *slash = strchr(name, '/'); slash != NULL; slash = strchr(slash + 1, '/'))
        g_string_append(pointer, "../");
    g_string_append_printf(pointer, "%s\n", ws_path_below(own, copy->root));
    ws_tar_edits_put_text(copy->edits, name, pointer->str);
}

/* Nothing on the other side shows that the borrowing was agreed to, so it is never followed. */
static gboolean
borrows_objects(const WsGitFolder *folder)
{
    g_autofree char *text = ws_git_folder_read(folder->common, "objects/info/alternates", PATH_MAX);
    g_autofree char *objects = ws_beneath_resolve(folder->common, "objects", NULL);
    return (text != NULL && *g_strchug(text) != '\0') ||
           (objects == NULL && ws_beneath_exists(folder->common, "objects"));
}

/* @pointer is the path of a .git file or folder. */
static void
add_repository(Copy *copy, const char *pointer)
{
    const char *name = ws_path_below(pointer, copy->root);
    g_autofree char *checkout = g_path_get_dirname(pointer);
    g_autoptr(WsGitFolder) folder = ws_git_folder_find(copy->root, checkout);
    if (g_file_test(pointer, G_FILE_TEST_IS_DIR) && !g_file_test(pointer, G_FILE_TEST_IS_SYMLINK))
        scrub_inside(copy, pointer);
    if (folder == NULL) {
        warn(copy,
             "%s leads to no repository that names this folder as its own, so git will not work "
             "there; run `git worktree repair` if the folder was moved, or give a clone",
             name);
        return;
    }
    if (copy->fence != NULL && (ws_path_below(folder->own, copy->fence) == NULL ||
                                ws_path_below(folder->common, copy->fence) == NULL)) {
        warn(copy,
             "%s leads to a repository outside %s, which is left out, so git will not work there",
             name, copy->fence);
        return;
    }
    if (folder->is_outside) {
        bring_in(copy, folder, name);
    } else {
        scrub_inside(copy, folder->own);
        scrub_inside(copy, folder->common);
        make_pointer_relative(copy, checkout, folder->own, name);
    }
    if (borrows_objects(folder))
        warn(copy,
             "%s borrows objects from another repository, which the workspace will lack; to have "
             "them, run `git repack -a` first",
             name);
    ws_git_warn_of_gaps(checkout, folder->own, ws_path_below(checkout, copy->root), copy->progress);
}

WsTarEdits *
ws_git_plan_copy(const char *path, const char *fence, const WsProgress *progress)
{
    g_autofree char *root = ws_real_path(path, NULL);
    g_autoptr(GHashTable) scrubbed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) included = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Copy copy = {root, fence, progress, ws_tar_edits_new(), scrubbed, included};
    /* What cannot be read here fails when it is packed. */
    FTS *walk = root == NULL ? NULL
                             : fts_open((char *[]){root, NULL},
                                        FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (FTSENT *entry; walk != NULL && (entry = fts_read(walk)) != NULL;) {
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP ||
            !g_str_equal(entry->fts_name, ".git"))
            continue;
        add_repository(&copy, entry->fts_path);
        fts_set(walk, entry, FTS_SKIP);
    }
    if (walk != NULL)
        fts_close(walk);
    return copy.edits;
}
