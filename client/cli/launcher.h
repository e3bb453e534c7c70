/* Finding and starting the user's own daemon. */
#pragma once
#include <glib.h>
#include <sys/types.h>

/* The daemon that holds the state folder, or 0. It may be starting or ending. */
pid_t ws_launcher_find_daemon(void);

/* Returns once a daemon accepts connections. It never starts the system's. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_launcher_ensure_daemon(GError **error);
