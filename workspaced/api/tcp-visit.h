/* One connection to the API over TCP. Its thread ends any TLS and reads the head of the request
 * with the strict parser of egress/http.h. Only with a valid token do the caller's bytes go on, to
 * the Unix socket on which peers count for nothing. So libsoup parses nothing of a stranger's, the
 * main loop does no cryptography, and a hang-up looks as it does locally.
 *
 * A request of an E2B SDK is served on the same thread instead: see e2b/e2b.h. */
#pragma once
#include <openssl/ssl.h>

#include "workspaced/api/api.h"

typedef struct {
    WsApi *api;
    int fd;                    /* non-blocking; is taken */
    SSL_CTX *context;          /* NULL for no TLS */
    GCancellable *cancellable; /* the only bound on its time */

    /* Is called on the main loop, at most once. */
    gboolean (*admit)(const WsClaim *claim, gpointer data, GError **error);
    gpointer data;
} WsTcpVisit;

/* Blocks until the connection has ended. */
void ws_tcp_visit_run(const WsTcpVisit *visit);
