/* `checkpoint` */
#pragma once
#include "workspaced/core/core.h"

/* @message and @tag may be NULL. Once this returns, the checkpoint is durable. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_checkpoint(const WsTask *task, const char *name, const char *message,
                               const char *tag, gint64 *out_number, GError **error);
