/* libgit2 with scoped ownership. */
#pragma once
#include <git2.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config, git_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_index, git_index_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_object, git_object_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_reference, git_reference_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_remote, git_remote_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)

/* libgit2 counts its users. Declare `g_auto(WsLibgit2) library = git_libgit2_init();` before any
 * of its objects, so that it goes after them. It is negative on failure. */
typedef int WsLibgit2;

static inline void
ws_libgit2_release(const WsLibgit2 *library)
{
    if (*library > 0)
        git_libgit2_shutdown();
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsLibgit2, ws_libgit2_release)
