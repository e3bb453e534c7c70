/* The SSH keys that the daemon and the client make for themselves. */
#pragma once
#include <glib.h>

/* Makes an Ed25519 key at @path unless one is there, and gives its public half as "TYPE BASE64".
 * Blocks. Callers that race get the same key. */
char *ws_ssh_key_ensure(const char *path, GError **error);

/* "TYPE BASE64" from a line of a .pub file. */
char *ws_ssh_key_normalise(const char *line, GError **error);
