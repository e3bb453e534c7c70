/* The daemon's end of a running workspaced-reader. A disk may have taken the reader over, so no
 * wait is endless, and nothing that it says is believed. */
#pragma once
#include <gio/gio.h>

/* What reader/protocol.h says of the program's arguments and descriptors. */
typedef struct {
    const char *program;
    gboolean confine;
    const char *action;
    const char *const *layers;
    guint depth;
    int output_fd; /* borrowed; -1 for none */
} WsReaderJob;

/* Belongs to the thread that started it. */
typedef struct WsReaderProcess WsReaderProcess;

G_GNUC_WARN_UNUSED_RESULT
WsReaderProcess *ws_reader_process_start(const WsReaderJob *job, GCancellable *cancellable,
                                         GError **error);

/* Kills it, if it still runs. */
void ws_reader_process_free(WsReaderProcess *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsReaderProcess, ws_reader_process_free)

/* Reads exactly @size bytes of its output. If that ends first, the error is the reader's own. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_reader_process_read(WsReaderProcess *self, void *buffer, gsize size, GError **error);

/* Succeeds if it has at most @unread more bytes to say, and exits well. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_reader_process_finish(WsReaderProcess *self, gsize unread, GError **error);
