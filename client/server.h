/* A daemon to talk to, and how it is recognised if it is on another machine. */
#pragma once
#include <gio/gio.h>

typedef struct {
    char *url;   /* https://HOST[:PORT]; NULL for the daemon of the state folder */
    char *token; /* or NULL */

    /* At most one is set. With neither, the system's CAs must vouch for the server. */
    char *fingerprint; /* "sha256:HEX" of its certificate, of which nothing else then counts */
    char *ca_file;     /* an absolute path */
} WsServer;

WsServer *ws_server_copy(const WsServer *server);
void ws_server_free(WsServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsServer, ws_server_free)

/* Each gives the one spelling of what a user wrote. */
char *ws_server_parse_url(const char *text, GError **error);
char *ws_server_parse_fingerprint(const char *text, GError **error);
char *ws_server_parse_token(const char *text, GError **error);

/* The CAs that may vouch for @server. For a fingerprint there are none, so that GIO asks about
 * each certificate. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_server_load_authorities(const WsServer *server, GTlsDatabase **out_database,
                                    GError **error);

/* Whether a @certificate will do in which those CAs have found @faults. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_server_accept(const WsServer *server, GTlsCertificate *certificate,
                          GTlsCertificateFlags faults, GError **error);

/* For each event of a connection to a server: bounds the time until it stands, and from then on
 * finds out if the server has vanished. */
void ws_server_tend(GSocketClientEvent event, GIOStream *stream);

/* A verified connection that leads to the server's SSH gateway. */
GIOStream *ws_server_open_tunnel(const WsServer *server, GError **error);
