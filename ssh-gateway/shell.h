/* An SSH session channel, joined to a shell, a command or an SFTP server in the workspace. */
#pragma once
#include "ssh-gateway/forwards.h"

typedef struct WsShell WsShell;

/* Takes @channel. */
WsShell *ws_shell_new(ssh_channel channel, WsLogin *login, WsForwards *forwards);
void ws_shell_free(WsShell *shell);

/* Moves all that can move without blocking. FALSE once the shell is over. */
gboolean ws_shell_tend(WsShell *shell);
