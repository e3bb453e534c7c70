/* What a session's process does between fork and exec. */
#pragma once
#include "guest/server/container.h"

/* Joins @container with @fds as stdin, stdout and stderr, and does what @spec says. Its own
 * failure is a line on that stderr, and one of the WS_STATUS_* exit statuses. */
G_GNUC_NORETURN void ws_launch(const WsSessionSpec *spec, const WsContainer *container,
                               const int fds[3]);

/* Its first step: a session of its own, @fds as the standard streams, and default signals. */
void ws_launch_take_over(const int fds[3], gboolean is_terminal);
