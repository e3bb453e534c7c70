/* What the daemon is asked and told of a client's key. These block. */
#pragma once
#include <libssh/libssh.h>

#include "ssh-gateway/login.h"

gboolean ws_key_is_known(WsClient *client, ssh_key key);

/* For when the client has signed with @key. It binds the gateway's pass to the key's user and to
 * the login's workspace. Whether that exists is told later, where the user will read it. */
gboolean ws_key_log_in(const WsLogin *login, ssh_key key);
