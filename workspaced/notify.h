/* Tells the service manager how the daemon is doing: the protocol of sd_notify(3). */
#pragma once
#include <glib.h>

/* Takes NOTIFY_SOCKET out of the environment, so that no child speaks for the daemon. It must be
 * called before there are threads. */
void ws_notify_init(void);

/* Sends @state, such as "READY=1", if there is a manager. Does not block. */
void ws_notify(const char *state);
