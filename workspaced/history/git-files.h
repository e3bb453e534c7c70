/* The objects and refs of a git repository in a workspace, for `fetch`. They are read from outside,
 * so no guest takes part, and none of them is parsed here. */
#pragma once
#include "workspaced/history/view.h"

typedef struct WsGitFiles WsGitFiles;

/* Finds them as they are now. @repo is the name of a --repo, another folder of the workspace, or
 * NULL for the source. The packs in @known, named without their ending, are left out. */
WsGitFiles *ws_git_files_find(WsView *view, const char *repo, const char *const *known,
                              GError **error);
void ws_git_files_free(WsGitFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGitFiles, ws_git_files_free)

typedef gboolean (*WsGitFilesSink)(const void *bytes, gsize size, gpointer data, GError **error);

/* Writes them as the tar file of devcontainer/git-fetch.h. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_git_files_write(const WsGitFiles *files, WsGitFilesSink sink, gpointer data,
                            GError **error);
