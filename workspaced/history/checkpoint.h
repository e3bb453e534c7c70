/* `checkpoint` */
#pragma once
#include "workspaced/core/core.h"

typedef struct {
    const char *message; /* or NULL */
    const char *tag;     /* or NULL */
    gboolean has_ram;
} WsCheckpointRequest;

/* Once this returns, the checkpoint is durable. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_checkpoint(const WsTask *task, const char *name,
                               const WsCheckpointRequest *request, gint64 *out_number,
                               GError **error);
