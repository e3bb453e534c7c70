/* Packs or unpacks local files on a thread, through a pipe. */
#pragma once
#include "common/tar.h"

typedef struct WsCopier WsCopier;

/* These take the arguments of ws_tar_pack_edited() and ws_tar_unpack(), which must outlive the
 * copier. */
WsCopier *ws_copier_pack(const char *path, const WsTarEdits *edits, GError **error);
WsCopier *ws_copier_unpack(const char *destination, const char *name, GError **error);

/* The other end of its pipe. */
int ws_copier_fd(const WsCopier *copier);

/* Closes that end, waits, and frees @copier. When one end fails the other does too, so the result
 * is the error of whichever was first. Takes @peer_error, which may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_copier_finish(WsCopier *copier, GError *peer_error, GError **error);
