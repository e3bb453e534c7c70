/* The VM's first filesystem: the agent as /init, and the modules that it needs to find a disk. */
#pragma once
#include <glib.h>

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_initramfs_write(const char *path, const char *agent, const char *modules_folder,
                            GError **error);
