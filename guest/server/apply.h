/* Carrying out file orders (common/file-order.h) on the workspace's disk. */
#pragma once
#include <glib.h>

/* Reads orders from @input until it ends. No link is followed on the way to a path, each file is
 * replaced in one step, and an immutable flag is no obstacle. This changes the current folder and
 * the umask, so it is for a process of its own. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_apply(const char *disk, int input, GError **error);
