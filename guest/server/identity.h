/* What tells a fork from its origin, whose very disk it starts with, and perhaps its memory. Both
 * are for a process in the container's namespaces, and write nothing to the disk. */
#pragma once
#include <glib.h>

/* Mounts @name over /etc/hostname, if that holds another. */
void ws_identity_cover_hostname(const char *name);

/* For a container that ran under another name: gives it @name, and a boot id of its own. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_identity_change(const char *name, GError **error);
