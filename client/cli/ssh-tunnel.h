/* Carrying ssh's connection to a server's gateway inside the API's TLS. */
#pragma once
#include "client/server.h"

/* Sends @preamble, then copies stdin to the gateway and its answers to stdout, until either ends.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ssh_tunnel_run(const WsServer *server, const char *preamble, GError **error);
