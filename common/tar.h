/* Copying a file or a folder through a byte stream, as a pax archive in which it is named ".".
 * Both functions block. Unpacking changes the current folder. */
#pragma once
#include <glib.h>

/* Follows @path itself if it is a link, and no link below it. Sockets and devices are left out. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tar_pack(const char *path, int fd, GError **error);

/* Places the archive as cp does: at @destination/@name if @destination is a folder, else at
 * @destination. The archive is not trusted: nothing is written outside that place or through a
 * link, and no device, owner or setuid bit is taken from it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tar_unpack(int fd, const char *destination, const char *name, GError **error);
