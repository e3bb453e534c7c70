/* One forwarded connection: an SSH channel, joined to a socket in the workspace. */
#pragma once
#include "ssh-gateway/flow.h"

typedef struct WsTunnel WsTunnel;

/* Answers the client's @request for a direct-tcpip channel, unless this fails. It waits as
 * ws_flow_open_now() does. */
WsTunnel *ws_tunnel_dial(WsLogin *login, ssh_message request, GError **error);

/* A listener in the workspace, as the client knows it. */
typedef struct {
    char *id;
    char *address; /* NULL for that of the agent */
    int port;
} WsOrigin;

/* Takes the connection that waits at @origin, and opens a channel for it in @session. */
WsTunnel *ws_tunnel_accept(WsLogin *login, ssh_session session, const WsOrigin *origin);

void ws_tunnel_free(WsTunnel *tunnel);

/* Cuts it off, if it leads to the client's agent. */
void ws_tunnel_deny_agent(WsTunnel *tunnel);

/* Moves all that can move without blocking. FALSE once the tunnel is over. */
gboolean ws_tunnel_tend(WsTunnel *tunnel);
