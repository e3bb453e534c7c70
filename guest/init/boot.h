/* From the initramfs to a usable system. */
#pragma once
#include <glib.h>

/* Loads the boot modules, makes the system disk the root, and mounts the kernel's filesystems. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_boot(GError **error);
