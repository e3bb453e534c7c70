/* The way in: a session that is a connection to a port in the guest. */
#pragma once
#include "common/channel.h"
#include "guest/server/names.h"

/* @address is IPv4, or NULL for loopback. Takes @stream on success. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_port_connect(const char *port, const char *address, WsStream *stream, GError **error);

/* Connects to @host as a program in the workspace would, so that a connection which leaves the VM
 * is the egress policy's to judge. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_port_dial(WsNames *names, const char *port, const char *host, WsStream *stream,
                      GError **error);

/* Takes @fd and @stream, sends READY with @text, and relays between the two. */
void ws_port_join(int fd, const char *text, WsStream *stream);
