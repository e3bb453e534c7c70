/* Where a workspace's files come from: a folder on this host, or a git repository. */
#pragma once
#include <gio/gio.h>

#include "common/progress.h"

typedef struct {
    char *origin; /* the canonical folder, or the URL without credentials: safe to store and show */
    char *name;   /* the last part of @origin, without .git for a URL; one safe path component */
    char *folder; /* where the files are; NULL until fetched. A clone's is removed on free */
    gboolean is_url;
    const char *fence; /* a real folder out of which its copy must take nothing; or NULL */

    /* private */
    struct WsGitUrl *url;
    char *scratch;
} WsSource;

void ws_source_free(WsSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsSource, ws_source_free)

/* @spec is a folder, a bare repository, or a URL: https, http, ssh, git, file or user@host:path.
 * Touches no network. */
WsSource *ws_source_new(const char *spec, GError **error);

/* Sets @source->folder. A URL is cloned with its submodules into a temporary folder, at @ref (a
 * branch, a tag or a commit; NULL for the default branch). A folder is used as it is, and takes no
 * @ref. Blocks; a failure leaves nothing behind. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_source_fetch(WsSource *source, const char *ref, const WsProgress *progress,
                         GCancellable *cancellable, GError **error);
