/* What a session's process does between fork and exec. */
#pragma once
#include "guest/server/container.h"

/* Joins @container with @fds as stdin, stdout and stderr, and does what @spec says. Its own
 * failure is a line on that stderr, and one of the WS_STATUS_* exit statuses. */
G_GNUC_NORETURN void ws_launch(const WsSessionSpec *spec, const WsContainer *container,
                               const int fds[3]);
