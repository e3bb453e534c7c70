/* One forwarded connection: a local socket, joined to a port in a workspace. */
#pragma once
#include "client/client.h"

/* @service may be NULL. Takes @fd. It runs on the default main context, and frees itself. */
void ws_tunnel_open(WsClient *client, const char *name, const char *service, guint16 port, int fd);
