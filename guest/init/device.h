/* The VM's virtio devices, by the names that the host gave them. They appear a moment after their
 * driver has loaded, so these wait. */
#pragma once
#include <glib.h>

/* Each gives a path in /dev. */
char *ws_device_find_disk(const char *serial, GError **error);
char *ws_device_find_port(const char *name, GError **error);

/* For a loop that waits for the kernel: sleeps a moment, or is FALSE once it has gone on too long.
 * @deadline starts as 0. */
gboolean ws_device_keep_waiting(gint64 *deadline);
