/* A backup of the running daemon, as the stream of common/backup.h. */
#pragma once
#include "workspaced/core/core.h"

typedef struct {
    const char *config_path;
    int held_fd; /* the line "NAME SIZE" for each piece that the receiver has; or -1 */

    /* Blocks while the receiver is behind. */
    gboolean (*write)(const void *bytes, gsize size, gpointer data, GError **error);
    gpointer data;
} WsBackupRequest;

/* The progress goes into the stream, and so does a failure, as far as that is still possible. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_send(WsCore *core, const WsBackupRequest *request, GCancellable *cancellable,
                        GError **error);
