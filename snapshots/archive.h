/* Commits as tar files, which are the same each time. @fd is a regular file at its start. */
#pragma once
#include "snapshots/image.h"

/* The folder at the disk path @path, as ws_tar_pack() would write it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_archive_folder(WsStore *store, const char *commit, const char *path, int fd,
                           GCancellable *cancellable, GError **error);

/* @image for `docker load`, with the name @tag: one plain layer with owners, modes, times, links,
 * devices and xattrs, and all of its config but the history. Holes are written out, and more than
 * 8 GiB of them are WS_ERROR_UNSUPPORTED. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_archive_image(WsStore *store, const WsImage *image, const char *tag, int fd,
                          GCancellable *cancellable, GError **error);
