/* What a plan wants of a container once it runs: mounts, Docker, names, and its own command. */
#pragma once
#include "workspaced/core/environment.h"

/* Whether the container must be started with the guest system's tools. */
gboolean ws_furnishing_is_needed(const WsPlan *plan);

/* Once for each boot. @is_new is for the first on an image. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_furnish_container(const WsTask *task, const WsRecord *record, WsGuest *guest,
                              gboolean is_new, GError **error);

/* Starts the entrypoints and the command, which nothing waits for: as a job, if the site has a
 * workspace. A failure is a warning. With services, only ws_services_start() calls this. */
void ws_start_entrypoints(const WsSessionSite *site);
