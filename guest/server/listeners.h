/* Sockets that listen in the workspace for somebody outside it, each for as long as its stream is
 * open. protocol.h describes the sessions. Connections wait in the kernel's backlog until the host
 * asks for them, so the agent holds nothing for a host that is slow.
 *
 * A function that succeeds has taken @stream. */
#pragma once
#include "common/channel.h"

typedef struct WsListeners WsListeners;

WsListeners *ws_listeners_new(void);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_listeners_open_port(WsListeners *self, const char *id, const char *port,
                                const char *address, WsStream *stream, GError **error);

/* A Unix socket that only @user and root can connect to. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_listeners_open_agent(WsListeners *self, const char *id, const char *user,
                                 WsStream *stream, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_listeners_accept(WsListeners *self, const char *id, WsStream *stream, GError **error);
