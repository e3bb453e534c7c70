/* Makes the container's programs trust the workspace's own CA. Both functions work on the root of
 * the calling process. */
#pragma once
#include <glib.h>

/* Adds @certificate, in PEM, wherever it is not yet. The disk is not written if it is everywhere.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_trust_install(const char *certificate, gboolean is_new, GError **error);

/* Points the programs that bring their own list of CAs at the system's. */
void ws_trust_set_environment(void);
