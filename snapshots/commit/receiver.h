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

    /* The side trees below which there is no hard link, kept from one stream to the next. If it is
     * NULL, the stream may not use WS_ITEM_SAME_FOLDER. */
    GHashTable *plain_folders;

    WsCaptureStats stats;
    guint64 spent;
} WsReceiver;

/* Reads until the top folder is complete. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_receiver_run(WsReceiver *self, GError **error);
