/* skopeo finds the passwords that `docker login` wrote to a file, but not those that it gave to a
 * credential store. This asks the store. */
#pragma once
#include <gio/gio.h>

#include "snapshots/oci/reference.h"

/* A file in memory for skopeo's --authfile; or -1 if Docker's config names no store for the
 * registry, the store has no answer, or $REGISTRY_AUTH_FILE is set. */
int ws_login_open(const WsReference *reference, GCancellable *cancellable);
