/* Where a connection comes from. */
#pragma once
#include <gio/gio.h>

/* What limits count as one peer: its IPv4 address, or its /64, all of which one IPv6 client can
 * choose from. NULL if it has gone, or is on a Unix socket. */
char *ws_peer_network(GSocketConnection *connection);
