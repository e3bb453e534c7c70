/* The caller's credentials for one repository. They are only for the host that the caller named:
 * the address of a submodule is the repository's text, and so is that of a redirect. */
#pragma once
#include "common/libgit2.h"
#include "devcontainer/git-url.h"

typedef struct {
    const WsGitUrl *url;
    const WsGitUrl *named; /* by the caller: @url, or that of the top repository */

    /* private */
    guint keys_offered;
    guint keys_before;
    gboolean is_password_offered;
    gboolean is_helper_asked;
    gboolean is_helper_offered;
    gboolean is_pinned;
    gboolean needs_pin;
    char *helper_user;
    char *helper_password;
    const char *denial;
} WsGitAccess;

void ws_git_access_clear(WsGitAccess *access);

/* Before a second connection: the keys may be offered again. */
void ws_git_access_rewind(WsGitAccess *access);

/* Before each attempt to connect. Gives the redirects that it may follow. */
git_remote_redirect_t ws_git_access_begin(WsGitAccess *access);

/* For libgit2's callback. */
int ws_git_access_offer(WsGitAccess *access, git_credential **out, const char *address,
                        const char *url_user, unsigned allowed);

/* Right after an attempt has failed: whether another may do better. */
gboolean ws_git_access_can_retry(const WsGitAccess *access);

/* Why there was nothing more to offer, or NULL. */
const char *ws_git_access_denial(const WsGitAccess *access);
