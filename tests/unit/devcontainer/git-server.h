/* Just enough of git's smart HTTP to clone one branch, on loopback and behind a password. */
#pragma once
#include "tests/unit/devcontainer/repositories.h"

typedef struct {
    char *authority; /* HOST:PORT */
    char *redirect;  /* if set before the first request, the answer to every one */
    int request_count;
    int login_count; /* of the requests with any credentials */

    /* private */
    GSocketListener *listener;
    GCancellable *stop;
    GThread *thread;
    char *authorization;
    GString *advertisement;
    GString *pack;
} GitServer;

/* Serves @commit as main, under any path, at the loopback address @host, to the USER:PASSWORD in
 * @credentials. */
GitServer *git_server_start(const char *host, git_repository *repository, git_oid commit,
                            const char *credentials);
void git_server_stop(GitServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GitServer, git_server_stop)
