/* The files of an image, read against their digests. */
#pragma once
#include <glib.h>

#define WS_MAX_IMAGE_JSON (8 * 1024 * 1024)

typedef struct WsBlob WsBlob;

/* Opens the file in @folder that is named after the hex part of the well-formed @digest. */
G_GNUC_WARN_UNUSED_RESULT
WsBlob *ws_blob_open(const char *folder, const char *digest, GError **error);
void ws_blob_free(WsBlob *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsBlob, ws_blob_free)

/* Points at the next bytes, which last until the next call, and returns their count: 0 at the end,
 * or -1. Nothing read is to be believed before ws_blob_verify(). */
gssize ws_blob_next(WsBlob *self, const void **out_data, GError **error);

/* Reads what is left, and compares the whole with the digest. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_blob_verify(WsBlob *self, GError **error);

/* All of a regular file of at most WS_MAX_IMAGE_JSON bytes. It is verified unless @digest is NULL.
 */
G_GNUC_WARN_UNUSED_RESULT
GBytes *ws_blob_load(const char *path, const char *digest, GError **error);

/* The digest of @bytes; and WS_ERROR_CORRUPT unless that is @digest. */
char *ws_blob_digest(GBytes *bytes);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_blob_check(GBytes *bytes, const char *digest, GError **error);
