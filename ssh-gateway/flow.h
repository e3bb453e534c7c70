/* A session of the API, and the SSH channel that it is joined to. Each direction moves only as fast
 * as its reader, so a flow holds no more than one window of either. */
#pragma once
#include <libssh/libssh.h>

#include "ssh-gateway/login.h"

typedef struct {
    WsLogin *login;
    ssh_channel channel; /* may be NULL */
    WsSession *session;  /* NULL until it is opened */
    gboolean is_socket;  /* it has no stderr, so what would go there is kept in @complaint */
    gboolean has_terminal;

    char *ready; /* what the session said once its socket was open, or NULL */
    GString *complaint;
    gboolean has_output_ended;
    gboolean is_finished;
    int status;

    GByteArray *input;
    gboolean has_ended_input;
    GQueue output;
} WsFlow;

/* Takes @channel. The flow must not move in memory once it is open. */
WsFlow ws_flow(WsLogin *login, ssh_channel channel, gboolean is_socket);
void ws_flow_clear(WsFlow *flow);

void ws_flow_open(WsFlow *flow, const WsSessionSpec *spec);

/* The same for a socket, and waits until that is open: libssh cannot put a reply off. It may be
 * called from libssh's callbacks, and nothing else is tended meanwhile. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_flow_open_now(WsFlow *flow, const WsSessionSpec *spec, GError **error);

/* Adds lines to stderr, escaped. */
void ws_flow_tell(WsFlow *flow, const char *text);

/* Finishes it as a failure of our own. */
void ws_flow_fail(WsFlow *flow, const char *reason);

/* Each moves all that can move without blocking. FALSE if the channel is broken. */
gboolean ws_flow_move_input(WsFlow *flow);
gboolean ws_flow_move_output(WsFlow *flow);

/* Drops the oldest piece of output. FALSE if there is none. */
gboolean ws_flow_skip_output(WsFlow *flow);
