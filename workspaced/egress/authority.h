/* A workspace's certificate authority. Only that workspace trusts it, and its key stays on the
 * host. With it the daemon answers in the name of a secret's host. */
#pragma once
#include <glib.h>
#include <openssl/ssl.h>

typedef struct WsAuthority WsAuthority;

/* A new key and its certificate, as PEM. */
char *ws_authority_generate(const char *workspace, GError **error);

/* The same for a server that signs its own, and is no CA. @names is as "DNS:a,IP:::1". */
char *ws_authority_generate_server(const char *names, GError **error);

WsAuthority *ws_authority_load(const char *pem, GError **error);
void ws_authority_free(WsAuthority *authority);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsAuthority, ws_authority_free)

/* The certificate alone, as PEM. */
char *ws_authority_certificate(const WsAuthority *authority);

/* Gives @tls a new key, and a certificate for @name, which is a checked host name. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_authority_certify(const WsAuthority *authority, const char *name, SSL *tls,
                              GError **error);
