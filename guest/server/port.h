/* The way in: a session that is a connection to a port in the guest. */
#pragma once
#include "common/channel.h"

/* @address is IPv4, or NULL for loopback. Takes @stream on success. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_port_connect(const char *port, const char *address, WsStream *stream, GError **error);
