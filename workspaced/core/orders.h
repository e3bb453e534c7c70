/* Judging what a caller asks `up` for. */
#pragma once
#include "workspaced/core/records.h"

/* A copy of @order with the defaults filled in, if the host can give what it asks for. */
WsOrder *ws_order_complete(const WsOrder *order, GError **error);

/* Whether all that @order states is true of the workspace already. Its config is not compared. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_order_check_agrees(const WsOrder *order, const WsRecord *record, GError **error);

/* A copy of a workspace's @order with the sizes and the automatic checkpoints that @changes states.
 */
WsOrder *ws_order_amend(const WsOrder *order, const WsOrder *changes, GError **error);

/* Whether a disk that was made for the one suits the other: they agree on image, users and folders.
 */
gboolean ws_plans_share_frame(const WsPlan *a, const WsPlan *b);
