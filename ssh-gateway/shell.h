/* An SSH session channel, joined to a command in the workspace.
 *
 * libssh calls back from inside almost any of its functions. So the callbacks here, and the API's,
 * only take notes; all data moves in ws_shell_tend(). */
#pragma once
#include <libssh/libssh.h>

#include "client/client.h"

typedef struct {
    WsClient *client;
    char *workspace;
    char *ends;      /* the value of SSH_CONNECTION */
    GSource *tender; /* is made ready when a shell needs tending */
} WsLogin;

typedef struct WsShell WsShell;

/* Takes @channel. */
WsShell *ws_shell_new(ssh_channel channel, const WsLogin *login);
void ws_shell_free(WsShell *shell);

/* Moves all that can move without blocking. FALSE once the shell is over. */
gboolean ws_shell_tend(WsShell *shell);
