/* The caller's credentials for one repository. They are only for the host that the caller named:
 * the address of a submodule is the repository's text, and so is that of a redirect. */
#pragma once
#include "common/libgit2.h"
#include "devcontainer/git-url.h"

typedef struct {
    const WsGitUrl *url;
    const WsGitUrl *named; /* by the caller: @url, or that of the top repository */

    /* private */
    gboolean is_password_offered;
    gboolean is_helper_asked;
    gboolean is_helper_offered;
    gboolean is_pinned;
    gboolean needs_pin;
    char *helper_user;
    char *helper_password;
    char *denial;
} WsGitAccess;

void ws_git_access_clear(WsGitAccess *access);

/* Before each attempt to connect. Gives the redirects that it may follow. */
git_remote_redirect_t ws_git_access_begin(WsGitAccess *access);

/* For libgit2's callbacks. */
int ws_git_access_choose_transport(WsGitAccess *access, git_transport **out, git_remote *remote);
int ws_git_access_offer(WsGitAccess *access, git_credential **out, const char *address,
                        unsigned allowed);

/* After an attempt has failed: whether another may do better. */
gboolean ws_git_access_can_retry(const WsGitAccess *access);

/* Why there was no way in, or NULL. */
const char *ws_git_access_denial(const WsGitAccess *access);
