/* From the initramfs to a usable system. */
#pragma once
#include <glib.h>

/* Loads the boot modules, makes the system disk the root, mounts the kernel's filesystems, and
 * raises the network. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_boot(GError **error);
