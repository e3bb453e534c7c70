/* The way out. The platform redirects every outbound TCP connection and DNS query to one address;
 * each connection becomes a stream to the host, which alone decides what it reaches. */
#pragma once
#include "common/channel.h"
#include "guest/server/names.h"

#define WS_GUEST_ADDRESS "198.18.0.2"
#define WS_GUEST_NAMESERVER "198.18.0.1"

/* Unassigned, so that no server of the workspace wants it. */
#define WS_EGRESS_PORT 4

/* Listens for as long as the process lives. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_egress_listen(WsChannel *channel, WsNames *names, GError **error);
