/* Where the repository of a checkout is. A .git file is only the source's word, so one that points
 * out of the source counts only if the repository there names the checkout in return. */
#pragma once
#include <glib.h>

/* Real paths. They are equal but for a worktree. */
typedef struct {
    char *own;    /* has HEAD and the index */
    char *common; /* has the objects, the refs and the config */
    gboolean is_outside;
} WsGitFolder;

void ws_git_folder_free(WsGitFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGitFolder, ws_git_folder_free)

/* The repository of @checkout, which lies in the source @root; both are real paths. NULL if there
 * is none that counts. */
WsGitFolder *ws_git_folder_find(const char *root, const char *checkout);

/* Whether a clone of the repository at @path would read only that repository: not another that a
 * link, a .git file or a commondir file leads to. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_git_folder_check_own(const char *path, GError **error);

/* The text of the file @name in the real @folder; NULL if it has none of up to @limit bytes. */
char *ws_git_folder_read(const char *folder, const char *name, gsize limit);
