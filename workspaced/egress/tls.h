/* TLS on a relayed connection: reading the name that a client asks for, and ending it at both
 * sides. */
#pragma once
#include "workspaced/egress/authority.h"
#include "workspaced/egress/link.h"

/* The first byte of every TLS connection. */
#define WS_TLS_HANDSHAKE 22

typedef struct WsTls WsTls;

/* Trusts the system's CAs, and those in @ca_file if that is not NULL. Lives as long as the daemon.
 */
WsTls *ws_tls_new(const char *ca_file, GError **error);

/* Reads on until @received holds the whole ClientHello, and gives its server name, or NULL. */
char *ws_tls_read_server_name(WsTls *tls, WsLink *client, GByteArray *received, gint64 deadline_us);

/* Answers as @name to a @client of which @received has been read already. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tls_accept(WsTls *tls, WsLink *client, const GByteArray *received,
                       const WsAuthority *authority, const char *name, gint64 deadline_us,
                       GError **error);

/* Fails unless @server proves that it is @name. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tls_connect(WsTls *tls, WsLink *server, const char *name, gint64 deadline_us,
                        GError **error);

/* For a server of HTTP/1.1 that has one certificate, which the caller gives to the context. */
SSL_CTX *ws_tls_server_context_new(void);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_tls_accept_with(SSL_CTX *context, WsLink *client, gint64 deadline_us, GError **error);
