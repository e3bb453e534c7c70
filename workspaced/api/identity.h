/* The certificate and key with which the daemon answers over TLS. */
#pragma once
#include <openssl/ssl.h>

#include "workspaced/settings.h"

/* A context for the operator's certificate, or else for the daemon's own, which is made in the
 * state folder if it is not there. Blocks. */
SSL_CTX *ws_identity_load(const WsApiSettings *settings, GError **error);

/* "sha256:HEX" of that certificate. */
char *ws_identity_fingerprint(SSL_CTX *context);
