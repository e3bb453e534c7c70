/* The bytes of a commit's regular file, given its entry. */
#pragma once
#include "snapshots/entry.h"
#include "snapshots/store.h"

/* The most that is compared or merged line by line. */
#define WS_MAX_TEXT_SIZE (4 * 1024 * 1024)

/* With zeros for its holes. The stream does not borrow @file. */
G_GNUC_WARN_UNUSED_RESULT
GInputStream *ws_file_open(WsStore *store, const WsEntry *file, GError **error);

/* *@out_text is the text of @entry: a file's content, a link's target, or empty for anything else
 * and for NULL. It is NULL for a file that is too large, or has a NUL byte. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_load_text(WsStore *store, const WsEntry *entry, char **out_text, GError **error);

/* Whether two files have the same data and holes, whatever their owners and modes. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_compare(WsStore *store, const WsEntry *a, const WsEntry *b, gboolean *out_is_same,
                         GError **error);

/* How often @text, which is not empty, is in a file of any size, or in a link's target. @entry may
 * be of any kind, or NULL. The cost is that of the data, not of the holes. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_count(WsStore *store, const WsEntry *entry, const char *text, guint64 *out_count,
                       GCancellable *cancellable, GError **error);

/* The checksum of a file's content, in hex. */
char *ws_file_checksum(WsStore *store, const WsEntry *file, GChecksumType type,
                       GCancellable *cancellable, GError **error);
