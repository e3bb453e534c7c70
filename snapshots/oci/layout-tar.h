/* An OCI layout that comes as a tar file, from a sender who is not trusted. */
#pragma once
#include <gio/gio.h>

/* Writes the index and the blobs in @fd, which is as from ws_tar_pack(), to the empty @folder. All
 * else in it, such as a link, is left out. More than @limit bytes are WS_ERROR_INVALID. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layout_unpack(int fd, const char *folder, guint64 limit, GCancellable *cancellable,
                          GError **error);
