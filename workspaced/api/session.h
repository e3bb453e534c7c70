/* A command in a workspace, relayed between a WebSocket and a stream of the guest's channel. Credit
 * is passed from end to end, so the daemon holds no more than one window of either's data. */
#pragma once
#include "workspaced/api/api.h"

/* For the main loop. Takes @permit, and frees itself when @connection closes. */
void ws_session_serve(WsApi *api, SoupWebsocketConnection *connection, WsPermit *permit);

/* Ends the forwarding of SSH agents to the workspace of that @name. For the main loop. */
void ws_sessions_end_agents(gpointer name);
