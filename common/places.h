/* Where things are on this host: the state folder, and the parts of the installation. */
#pragma once
#include <glib.h>

/* In the state folder. */
#define WS_API_SOCKET "api.sock"
#define WS_SSH_SOCKET "ssh.sock"
#define WS_DAEMON_LOCK "daemon.lock"
#define WS_DAEMON_LOG "daemon.log"
#define WS_RUN_FOLDER "run" /* a folder for each VM */

/* What the daemon writes to its --ready-fd once it serves. Any other text is why it does not. */
#define WS_DAEMON_READY "ready\n"
#define WS_DAEMON_TAKEN "another daemon is running"

/* The absolute path of @name in the state folder, which is $WORKSPACED_HOME or the default; of the
 * folder itself if @name is NULL. */
char *ws_home_path(const char *name);

/* These are found from the running program, so an installation works wherever it is put. */
typedef enum {
    WS_INSTALLED_CLIENT,
    WS_INSTALLED_CLIENT_MODULE,
    WS_INSTALLED_DAEMON,
    WS_INSTALLED_AGENT,
    WS_INSTALLED_READER,
    WS_INSTALLED_GATEWAY,
    WS_INSTALLED_GUEST, /* the folder of the guest system */
    WS_INSTALLED_AUDIT_RULES,
    WS_INSTALLED_PRELOAD,
} WsInstalled;

/* Only for the programs in bin/. */
char *ws_installed_path(WsInstalled part);
