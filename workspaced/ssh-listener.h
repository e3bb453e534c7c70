/* Accepts SSH connections, and gives each to a gateway process of its own. The daemon reads none of
 * their bytes. */
#pragma once
#include "workspaced/settings.h"

typedef struct {
    GError *failure;        /* why there is no SSH; then the rest is unset */
    GError *no_confinement; /* why gateways run without bubblewrap, or NULL */
    char *host;
    guint16 port;
    char *host_key; /* "TYPE BASE64" */
} WsSshListener;

/* Listens on the state folder's Unix socket and on the address in @settings, for as long as the
 * daemon lives. With no address, on port 2222 of loopback or else any free one. Blocks. */
const WsSshListener *ws_ssh_listen(const WsSettings *settings);
