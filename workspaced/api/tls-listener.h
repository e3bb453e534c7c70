/* The API over TLS (docs/remote.md): accepting connections, and bounding those that have not yet
 * shown a token. tls-visit.h says what becomes of each. For the main loop. */
#pragma once
#include "workspaced/api/api.h"

struct WsTlsListener {
    char *address; /* ADDRESS:PORT, as it was bound */
    char *fingerprint;
};

/* Sets @api->tls, if the settings ask for a listener. It lives as long as the daemon. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tls_listen(WsApi *api, GError **error);

/* For a worker, before the daemon ends: waits a little for the last answers to be passed on. */
void ws_tls_await_end(const WsTlsListener *listener);
