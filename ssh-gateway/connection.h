/* One SSH connection: logging in with a key, then any number of sessions. */
#pragma once
#include <libssh/server.h>

#include "client/client.h"

/* The process's alarm is set to this, and cleared by a login. */
#define WS_LOGIN_TIMEOUT_S 60

/* Serves @session until it ends. The workspace is @name, or the user name if that is NULL. */
void ws_connection_serve(ssh_session session, WsClient *client, const char *name);
