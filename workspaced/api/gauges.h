/* The metrics that are measured at each scrape. None names a workspace or a user. */
#pragma once
#include "workspaced/api/api.h"

/* Appends them to @page, in Prometheus's text format. Blocks. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_gauges_write(WsApi *api, GString *page, GError **error);
