/* The way in: a session that is a connection to a port on the guest's loopback. */
#pragma once
#include "common/channel.h"

/* Takes @stream on success. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_port_connect(const char *port, WsStream *stream, GError **error);
