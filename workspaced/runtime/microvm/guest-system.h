/* The guest system that is installed: the kernel and the system disk. It is built apart from the
 * programs, so it may be missing or older than they are, and be replaced while the daemon runs. */
#pragma once
#include <glib.h>

/* The folder of the present one, with no link in its path: a VM that takes all of its files from
 * there gets those of one build. The text is never freed. */
const char *ws_guest_system_find(GError **error);

/* Fails if it is not what this version's recipe makes. VMs may be started on it all the same. */
gboolean ws_guest_system_check_current(GError **error);
