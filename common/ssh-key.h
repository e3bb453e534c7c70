/* The SSH keys that the daemon and the client make for themselves. */
#pragma once
#include <glib.h>

/* Makes an Ed25519 key at @path unless one is there, and gives its public half as "TYPE BASE64".
 * Blocks. Callers that race get the same key. */
char *ws_ssh_key_ensure(const char *path, GError **error);

/* "TYPE BASE64" from a line of a .pub file. */
char *ws_ssh_key_normalise(const char *line, GError **error);

/* Checks that the data of such a @key is that of its type, and that it is no certificate. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ssh_key_check(const char *key, GError **error);

/* "SHA256:...", as `ssh-keygen -l` prints it. @key is "TYPE BASE64", and perhaps more. */
char *ws_ssh_key_fingerprint(const char *key);
