/* One connection to the API over TLS. Its thread ends the TLS and reads the head of the request
 * with the strict parser of egress/http.h. Only with a valid token do the caller's bytes go on, to
 * the Unix socket on which peers count for nothing. So libsoup parses nothing of a stranger's, the
 * main loop does no cryptography, and a hang-up looks as it does locally. */
#pragma once
#include <gio/gio.h>
#include <openssl/ssl.h>

typedef struct {
    int fd; /* non-blocking; is taken */
    SSL_CTX *context;
    GCancellable *cancellable; /* the only bound on its time */

    /* Is called on the main loop, at most once. @token is NULL if there is none. */
    gboolean (*admit)(const char *token, gpointer data, GError **error);
    gpointer data;
} WsTlsVisit;

/* Blocks until the connection has ended. */
void ws_tls_visit_run(const WsTlsVisit *visit);
