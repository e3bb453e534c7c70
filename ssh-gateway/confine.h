/* What the gateway does to itself before it reads its client's first byte. The daemon has put it in
 * bubblewrap, where the host allows that; this holds either way. */
#pragma once
#include <glib.h>

/* Caps memory and descriptors, and leaves only the system calls that it takes to relay between
 * stdin, which is the client's socket, and Unix sockets. Any other fails with ENOSYS. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_confine_self(GError **error);
