/* Which automatic checkpoints may go. This only decides. */
#pragma once
#include "workspaced/core/lineage.h"
#include "workspaced/settings.h"

/* Gives items of @checkpoints. It never gives one that is manual, tagged or pending, the @head, one
 * at which the tree branches or a branch ends, or one of the @anchor_count @anchors. */
GPtrArray *ws_retention_choose(const GPtrArray *checkpoints, gint64 head, const gint64 *anchors,
                               guint anchor_count, const WsRetention *retention, gint64 now_us);
