/* Commits in one file, for another store (docs/storage-format.md). Each is written as what differs
 * from an earlier one, and is made anew by the reading side, which trusts nothing in the file. */
#pragma once
#include "snapshots/store.h"

#define WS_PACK_MAGIC "workspaced export "
#define WS_PACK_FORMAT 1
#define WS_PACK_MAX_TEXT (64 * 1024 * 1024)

typedef struct WsPackWriter WsPackWriter;
typedef gboolean (*WsPackOutput)(const void *bytes, gsize size, gpointer data, GError **error);

WsPackWriter *ws_pack_writer_new(WsStore *store, WsPackOutput output, gpointer data,
                                 GCancellable *cancellable);
void ws_pack_writer_free(WsPackWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsPackWriter, ws_pack_writer_free)

/* Texts and commits are read back in the order in which they were written. @base is a commit that
 * was written before, or NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pack_write_text(WsPackWriter *self, const char *text, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pack_write_commit(WsPackWriter *self, const char *commit, const char *base,
                              GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pack_writer_finish(WsPackWriter *self, GError **error);

typedef struct WsPackReader WsPackReader;

/* Borrows the file @fd, and checks all of it against its checksum first. Throughout, damage is
 * WS_ERROR_CORRUPT, another kind of file _INVALID, and a later format _UNSUPPORTED. */
WsPackReader *ws_pack_reader_open(WsStore *store, int fd, GCancellable *cancellable,
                                  GError **error);
void ws_pack_reader_free(WsPackReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsPackReader, ws_pack_reader_free)

char *ws_pack_read_text(WsPackReader *self, GError **error);

/* Stores the next commit, with no ref. It must turn out to be @commit, and to fit @disk_size. It
 * can take nothing from the store that did not come in this file. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pack_read_commit(WsPackReader *self, const char *commit, guint64 disk_size,
                             GError **error);

/* Fails if the file holds more. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pack_reader_finish(WsPackReader *self, GError **error);
