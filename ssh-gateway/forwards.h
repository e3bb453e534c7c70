/* All that one connection forwards: -L and -D, -R, and the user's agent. Every socket is opened by
 * the agent inside the VM; the gateway has no network. */
#pragma once
#include <libssh/libssh.h>

#include "ssh-gateway/login.h"

typedef struct WsForwards WsForwards;

WsForwards *ws_forwards_new(WsLogin *login, ssh_session session);
void ws_forwards_free(WsForwards *self);

/* These two are for libssh's callbacks, and wait as ws_flow_open_now() does. */

/* Whether @message asks for forwarding, and has been granted. Otherwise it has had no answer. */
gboolean ws_forwards_serve(WsForwards *self, ssh_message message);

/* The path of the socket that leads to the client's agent; or NULL, and the user is told why. */
const char *ws_forwards_offer_agent(WsForwards *self);

void ws_forwards_tend(WsForwards *self);
