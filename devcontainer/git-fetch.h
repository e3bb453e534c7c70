/* Bringing the commits of a workspace's repository into the one in the current folder.
 *
 * They come as a tar file of HEAD, packed-refs, shallow, refs/heads and objects, all of it hostile.
 * The objects go into a temporary repository whose config and refs are written here. The caller's
 * git fetches from that as from any remote, and so hashes and checks each object that it takes. */
#pragma once
#include <gio/gio.h>

#include "common/progress.h"

#define WS_GIT_FETCH_MAX_FILES 500000
#define WS_GIT_FETCH_MAX_GIB 8
#define WS_GIT_FETCH_MAX_BYTES ((guint64)WS_GIT_FETCH_MAX_GIB << 30)

/* Whether the file at @name in a repository belongs in the tar file. */
gboolean ws_git_fetch_takes(const char *name);

/* The repository in the current folder. */
typedef struct {
    char *objects; /* its folder of them */
    char *format;  /* sha1 or sha256 */
    GStrv packs;   /* its largest, named without their ending; these need not be sent */
} WsGitTarget;

WsGitTarget *ws_git_target_find(GError **error);
void ws_git_target_free(WsGitTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsGitTarget, ws_git_target_free)

typedef struct {
    char *branch; /* or HEAD */
    char *ref;
    char *commit;
    char *previous; /* NULL if @ref is new */
} WsFetchedRef;

/* Sets refs/remotes/workspace/@workspace/@branch; or with a NULL @branch, such a ref for HEAD and
 * for each branch. Gives the WsFetchedRefs, by name. A branch that is not sound is skipped with a
 * warning. No other file of @target changes but its objects. */
GPtrArray *ws_git_fetch(const WsGitTarget *target, GInputStream *tar, const char *workspace,
                        const char *branch, const WsProgress *progress, GError **error);
