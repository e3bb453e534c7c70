/* Git over the caller's own ssh, with its config, agent and known hosts. libgit2's SSH reads no
 * config, and signs with RSA keys in a way that servers no longer take. */
#pragma once
#include "common/libgit2.h"
#include "devcontainer/git-url.h"

/* A transport of @remote to the SSH @url, which it takes. When ssh fails, *@failure is set to what
 * it said; that must outlive the transport. */
int ws_git_ssh_transport_new(git_transport **out, git_remote *remote, WsGitUrl *url,
                             char **failure);
