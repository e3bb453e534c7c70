/* /healthz and /metrics (docs/operations.md). */
#pragma once
#include "workspaced/api/api.h"
#include "workspaced/api/reply.h"

/* Each is for a worker, and answers through @reply unless it fails. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_monitoring_send_health(WsApi *api, WsReply *reply, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_monitoring_send_metrics(WsApi *api, WsReply *reply, GError **error);

/* Serves only those two, to anyone, if the settings have an address for that. It may be called
 * before the core is open. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_monitoring_listen(WsApi *api, GError **error);
