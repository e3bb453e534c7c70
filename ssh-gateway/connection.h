/* One SSH connection: logging in with a key, then any number of channels. */
#pragma once
#include <libssh/server.h>

#include "client/client.h"

typedef struct {
    const char *name; /* of the workspace; NULL if that is the user name */
    const char *ends; /* the value of SSH_CONNECTION */
    guint keepalive_ms;
} WsConnectionSpec;

/* Serves @session until it ends. A login clears the process's alarm. */
void ws_connection_serve(ssh_session session, WsClient *client, const WsConnectionSpec *spec);
