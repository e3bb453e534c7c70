/* Items (item.h) from a source that is not trusted, into a commit writer. */
#pragma once
#include "snapshots/capture.h"
#include "snapshots/commit/writer.h"
#include "snapshots/stream/input.h"

typedef struct {
    WsStore *store;
    WsCommitWriter *writer;
    WsInputFill read; /* is given no position */
    gpointer source;
    guint64 disk_size; /* more than could come from such a disk is refused */

    /* The sender skips folders that it has not opened, so it may send a hard link's content again.
     */
    gboolean repeats_content;

    WsCaptureStats stats;
    guint64 spent;
} WsReceiver;

/* Reads until the top folder is complete. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_receiver_run(WsReceiver *self, GError **error);
