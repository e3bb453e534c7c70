/* Commits as tar files, which are the same each time. @fd is a regular file at its start. */
#pragma once
#include "snapshots/entry.h"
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

/* Only that layer, whose SHA-256 is put in @out_hash. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_archive_layer(WsStore *store, const WsImage *image, int fd,
                          char out_hash[WS_CHECKSUM_SIZE], GCancellable *cancellable,
                          GError **error);

/* A stand-in is an image's config with a layer that has only an empty file, named after the image's
 * commit. It spares Docker from hashing a base image several times, on its way in and out. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_archive_stand_in(WsStore *store, const WsImage *image, const char *tag, int fd,
                             GError **error);

/* Whether @digest is that of the layer of @image's stand-in. */
gboolean ws_archive_is_stand_in(const WsImage *image, const char *digest);
