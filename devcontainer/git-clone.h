/* Cloning with libgit2, which runs no hook or filter. */
#pragma once
#include <gio/gio.h>

#include "common/progress.h"
#include "devcontainer/git-url.h"

typedef struct {
    const WsGitUrl *url;
    const WsGitUrl *named; /* by the caller: @url, or for a submodule that of the top repository */
    const char *ref;       /* NULL for the default branch */
    const char *folder;    /* a new one, which the caller removes after a failure */
} WsGitCloneOrder;

/* Clones and checks out, and leaves submodules empty. Blocks. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_git_clone(const WsGitCloneOrder *order, const WsProgress *progress,
                      GCancellable *cancellable, GError **error);
