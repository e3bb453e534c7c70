/* Cloning with libgit2, which runs no hook, filter or helper. */
#pragma once
#include <gio/gio.h>

#include "common/progress.h"
#include "devcontainer/git-url.h"

/* Clones @url into the new @folder and checks out @ref, or the default branch if that is NULL.
 * Blocks. After a failure the caller removes @folder. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_git_clone(const WsGitUrl *url, const char *ref, const char *folder,
                      const WsProgress *progress, GCancellable *cancellable, GError **error);
