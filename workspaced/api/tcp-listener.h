/* The API over TCP: with TLS (docs/remote.md), and without it on loopback, for the E2B SDKs. This
 * accepts connections, and bounds those that have not yet shown a token. tcp-visit.h says what
 * becomes of each. A listener lives as long as the daemon. */
#pragma once
#include "workspaced/api/api.h"

struct WsTcpListener {
    char *address;     /* ADDRESS:PORT, as it was bound */
    char *fingerprint; /* NULL without TLS */
};

/* For the main loop. Sets @api->tls if the settings ask for that, and @api->loopback if they do or
 * an earlier daemon had it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tcp_listen(WsApi *api, GError **error);

/* For a worker: gives @api->loopback, which is opened on a free port if need be. */
const WsTcpListener *ws_tcp_ensure_loopback(WsApi *api, GError **error);

/* For a worker, before the daemon ends: waits a little for the last answers to be passed on. */
void ws_tcp_await_end(const WsTcpListener *listener);
