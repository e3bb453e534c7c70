/* The Compose services that run beside a workspace, on its Docker. With a plan that has none, all
 * of this does nothing. */
#pragma once
#include "workspaced/core/environment.h"

/* Gives Docker the WsServiceImages of a new disk. @images may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_services_load(const WsSessionSite *site, const GPtrArray *images, GError **error);

/* Unless that has been done since the boot: starts the services, and among them the workspace's
 * entrypoints, each once the conditions that it depends on hold. The error has the last output of
 * the service at fault; the failure of one that nothing depends on is a warning. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_services_start(const WsSessionSite *site, GError **error);
