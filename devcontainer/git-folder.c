#include "devcontainer/git-folder.h"

#include <fts.h>
#include <limits.h>
#include <string.h>

#include "common/error.h"
#include "devcontainer/beneath.h"
#include "devcontainer/git-config.h"
#include "devcontainer/names.h"

#define POINTER_START "gitdir: "

void
ws_git_folder_free(WsGitFolder *folder)
{
    g_free(folder->own);
    g_free(folder->common);
    g_free(folder);
}

char *
ws_git_folder_read(const char *folder, const char *name, gsize limit)
{
    g_autoptr(GBytes) bytes = ws_beneath_read(folder, name, limit + 1, NULL);
    gsize size = 0;
    const char *data = bytes == NULL ? NULL : g_bytes_get_data(bytes, &size);
    return bytes == NULL || size > limit ? NULL : g_strndup(size > 0 ? data : "", size);
}

/* The real path of @path as seen from @folder, or NULL. */
static char *
follow(const char *folder, const char *path)
{
    g_autofree char *full = g_build_filename(g_path_is_absolute(path) ? "/" : folder, path, NULL);
    return ws_real_path(full, NULL);
}

/* The same for the path that the file @name has after @start. */
static char *
follow_file(const char *folder, const char *name, const char *start)
{
    g_autofree char *text = ws_git_folder_read(folder, name, PATH_MAX);
    if (text == NULL || !g_str_has_prefix(text, start))
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    return follow(folder, text + strlen(start));
}

/* The place of @own proves that the commondir in it was not planted either. */
static gboolean
is_worktree_of(const WsGitFolder *folder, const char *pointer)
{
    g_autofree char *back = follow_file(folder->own, "gitdir", "");
    g_autofree char *parent = g_path_get_dirname(folder->own);
    return g_strcmp0(back, pointer) == 0 &&
           g_strcmp0(ws_path_below(parent, folder->common), "worktrees") == 0;
}

static gboolean
names_checkout(const char *own, const char *config, const char *checkout)
{
    g_autofree char *text = ws_git_folder_read(own, config, WS_GIT_CONFIG_MAX_BYTES);
    g_autoptr(GPtrArray) settings = ws_git_config_parse(text != NULL ? text : "");
    const char *value = ws_git_config_get(settings, "core", "", "worktree");
    g_autofree char *back = value == NULL ? NULL : follow(own, value);
    return g_strcmp0(back, checkout) == 0;
}

WsGitFolder *
ws_git_folder_find(const char *root, const char *checkout)
{
    g_autofree char *pointer = g_build_filename(checkout, ".git", NULL);
    g_autoptr(WsGitFolder) folder = g_new0(WsGitFolder, 1);
    folder->own = g_file_test(pointer, G_FILE_TEST_IS_DIR)
                      ? ws_real_path(pointer, NULL)
                      : follow_file(checkout, ".git", POINTER_START);
    if (folder->own == NULL || !g_file_test(folder->own, G_FILE_TEST_IS_DIR))
        return NULL;
    gboolean is_worktree = ws_beneath_exists(folder->own, "commondir");
    folder->common =
        is_worktree ? follow_file(folder->own, "commondir", "") : g_strdup(folder->own);
    if (folder->common == NULL)
        return NULL;

    folder->is_outside = ws_path_below(folder->own, root) == NULL;
    gboolean counts = !folder->is_outside ? ws_path_below(folder->common, root) != NULL
                      : is_worktree       ? is_worktree_of(folder, pointer)
                                          : names_checkout(folder->own, "config", checkout) ||
                                          names_checkout(folder->own, "config.worktree", checkout);
    return counts ? g_steal_pointer(&folder) : NULL;
}

/* Hooks are often links into the checkout, and are never read. */
static gboolean
has_link_out(char *folder)
{
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    gboolean is_found = walk == NULL;
    for (FTSENT *entry; !is_found && (entry = fts_read(walk)) != NULL;) {
        if (g_str_equal(entry->fts_name, "hooks") && entry->fts_level == 1) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_SL) {
            g_autofree char *real = ws_real_path(entry->fts_path, NULL);
            is_found = real != NULL && ws_path_below(real, folder) == NULL;
        }
    }
    if (walk != NULL)
        fts_close(walk);
    return is_found;
}

gboolean
ws_git_folder_check_own(const char *path, GError **error)
{
    g_autofree char *root = ws_real_path(path, error);
    if (root == NULL)
        return FALSE;
    g_autoptr(WsGitFolder) folder = ws_git_folder_find(root, root);
    gboolean is_bare = !ws_beneath_exists(root, ".git");
    /* libgit2 takes the folder itself for a bare repository if its .git is none. */
    gboolean looks_bare = ws_beneath_exists(root, "HEAD");
    if ((!is_bare && (folder == NULL || has_link_out(folder->common))) ||
        (looks_bare && (ws_beneath_exists(root, "commondir") || has_link_out(root))))
        return ws_fail(error, WS_ERROR_DENIED,
                       "it leads to another repository of this host; give that one's own path");
    return TRUE;
}
