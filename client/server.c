#include "client/server.h"

#include <libsoup/soup.h>
#include <string.h>

#include "common/api-version.h"
#include "common/error.h"
#include "common/socket.h"

#define SCHEME "https"
#define HTTPS_PORT 443
#define FINGERPRINT_PREFIX "sha256:"
#define CONNECT_TIMEOUT_S 30
#define MAX_TOKEN_LENGTH 1024
#define MAX_HEAD_SIZE 8192

WsServer *
ws_server_copy(const WsServer *server)
{
    WsServer copy = {g_strdup(server->url), g_strdup(server->token), g_strdup(server->fingerprint),
                     g_strdup(server->ca_file)};
    return g_memdup2(&copy, sizeof copy);
}

void
ws_server_free(WsServer *server)
{
    g_free(server->url);
    g_free(server->token);
    g_free(server->fingerprint);
    g_free(server->ca_file);
    g_free(server);
}

/* The text is not quoted in an error, as it may hold a password. */
char *
ws_server_parse_url(const char *text, GError **error)
{
    g_autofree char *full =
        g_strconcat(strstr(text, "://") != NULL ? "" : SCHEME "://", text, NULL);
    g_autoptr(GUri) url = g_uri_parse(full, G_URI_FLAGS_NONE, NULL);
    if (url != NULL && !g_str_equal(g_uri_get_scheme(url), SCHEME))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "a server's URL must start with https://, as the token is sent to it");
    g_autofree char *host = g_ascii_strdown(url != NULL ? g_uri_get_host(url) : "", -1);
    if (!(g_hostname_is_ip_address(host) ||
          g_regex_match_simple("\\A[a-z0-9][a-z0-9_.-]{0,252}\\z", host, G_REGEX_RAW, 0)) ||
        g_uri_get_userinfo(url) != NULL || strlen(g_uri_get_path(url)) > 1 ||
        g_uri_get_query(url) != NULL || g_uri_get_fragment(url) != NULL || g_uri_get_port(url) == 0)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "a server's URL must be https://HOST[:PORT], with no login or path");
    int port = g_uri_get_port(url) == HTTPS_PORT ? -1 : g_uri_get_port(url);
    return g_uri_join(G_URI_FLAGS_NONE, SCHEME, NULL, host, port, "", NULL, NULL);
}

/* openssl prints one in capitals, with colons. */
char *
ws_server_parse_fingerprint(const char *text, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_autoptr(GString) hex = g_string_new(
        lower + (g_str_has_prefix(lower, FINGERPRINT_PREFIX) ? strlen(FINGERPRINT_PREFIX) : 0));
    g_string_replace(hex, ":", "", 0);
    if (hex->len != 64 || strspn(hex->str, "0123456789abcdef") != hex->len)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "a fingerprint is sha256: and 64 hex digits; `workspace daemon status` "
                            "on the server shows it");
    return g_strconcat(FINGERPRINT_PREFIX, hex->str, NULL);
}

char *
ws_server_parse_token(const char *text, GError **error)
{
    g_autofree char *token = g_strstrip(g_strdup(text));
    if (strlen(token) > MAX_TOKEN_LENGTH ||
        !g_regex_match_simple("\\A[!-~]+\\z", token, G_REGEX_RAW, 0))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "a token is one word, as `workspace token create` prints it");
    return g_steal_pointer(&token);
}

gboolean
ws_server_load_authorities(const WsServer *server, GTlsDatabase **out_database, GError **error)
{
    GTlsBackend *backend = g_tls_backend_get_default();
    if (!g_tls_backend_supports_tls(backend))
        return ws_fail(error, WS_ERROR_UNAVAILABLE,
                       "GIO has no TLS here; run: apt install glib-networking");
    if (server->fingerprint != NULL)
        return TRUE;
    if (server->ca_file == NULL) {
        *out_database = g_tls_backend_get_default_database(backend);
        return TRUE;
    }
    g_autoptr(GError) failure = NULL;
    g_autolist(GTlsCertificate) found =
        g_tls_certificate_list_new_from_file(server->ca_file, &failure);
    if (found != NULL)
        *out_database = g_tls_file_database_new(server->ca_file, &failure);
    return *out_database != NULL ||
           ws_fail(error, WS_ERROR_INVALID, "cannot use the CA in %s: %s", server->ca_file,
                   failure != NULL ? failure->message : "it holds no certificate in PEM");
}

static const char *
describe_faults(GTlsCertificateFlags faults)
{
    if (faults & G_TLS_CERTIFICATE_UNKNOWN_CA)
        return "is from no CA that is trusted here";
    if (faults & G_TLS_CERTIFICATE_BAD_IDENTITY)
        return "is for another name";
    return faults & (G_TLS_CERTIFICATE_EXPIRED | G_TLS_CERTIFICATE_NOT_ACTIVATED)
               ? "has expired, or is not valid yet"
               : "is not valid";
}

gboolean
ws_server_accept(const WsServer *server, GTlsCertificate *certificate, GTlsCertificateFlags faults,
                 GError **error)
{
    g_autoptr(GByteArray) der = NULL;
    g_object_get(certificate, "certificate", &der, NULL);
    g_autofree char *hex = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der->data, der->len);
    g_autofree char *found = g_strconcat(FINGERPRINT_PREFIX, hex, NULL);
    if (g_strcmp0(found, server->fingerprint) == 0)
        return TRUE;
    return ws_fail(error, WS_ERROR_DENIED,
                   "the certificate of %s %s, so nothing was sent; if `workspace daemon status` on "
                   "the server shows %s too, give that to `workspace login --fingerprint`%s",
                   server->url,
                   server->fingerprint != NULL ? "is not the one that is pinned"
                                               : describe_faults(faults),
                   found, server->fingerprint != NULL ? "" : ", or else use --ca");
}

void
ws_server_tend(GSocketClientEvent event, GIOStream *stream)
{
    if (event != G_SOCKET_CLIENT_CONNECTING && event != G_SOCKET_CLIENT_TLS_HANDSHAKED)
        return;
    g_autoptr(GIOStream) base = NULL;
    if (G_IS_TLS_CONNECTION(stream))
        g_object_get(stream, "base-io-stream", &base, NULL);
    GSocket *socket = g_socket_connection_get_socket(G_SOCKET_CONNECTION(base ? base : stream));
    g_socket_set_timeout(socket, event == G_SOCKET_CLIENT_CONNECTING ? CONNECT_TIMEOUT_S : 0);
    ws_socket_tune_tcp(g_socket_get_fd(socket));
}

typedef struct {
    const WsServer *server;
    GTlsDatabase *authorities;
    GError *refusal;
} Dial;

static gboolean
on_certificate(GTlsConnection *tls, GTlsCertificate *certificate, GTlsCertificateFlags faults,
               gpointer data)
{
    Dial *dial = data;
    g_clear_error(&dial->refusal);
    return ws_server_accept(dial->server, certificate, faults, &dial->refusal);
}

static void
on_event(GSocketClient *client, GSocketClientEvent event, GSocketConnectable *address,
         GIOStream *stream, gpointer dial)
{
    ws_server_tend(event, stream);
    if (event == G_SOCKET_CLIENT_TLS_HANDSHAKING) {
        g_tls_connection_set_database(G_TLS_CONNECTION(stream), ((Dial *)dial)->authorities);
        g_signal_connect(stream, "accept-certificate", G_CALLBACK(on_certificate), dial);
    } else if (event == G_SOCKET_CLIENT_TLS_HANDSHAKED) {
        g_signal_handlers_disconnect_by_data(stream, dial);
    }
}

static GIOStream *
connect_verified(const WsServer *server, GError **error)
{
    g_autoptr(GTlsDatabase) authorities = NULL;
    if (!ws_server_load_authorities(server, &authorities, error))
        return NULL;
    Dial dial = {server, authorities, NULL};
    g_autoptr(GSocketClient) client = g_socket_client_new();
    g_socket_client_set_enable_proxy(client, FALSE);
    g_socket_client_set_tls(client, TRUE);
    g_signal_connect(client, "event", G_CALLBACK(on_event), &dial);
    g_autoptr(GError) failure = NULL;
    GSocketConnection *connection =
        g_socket_client_connect_to_uri(client, server->url, HTTPS_PORT, NULL, &failure);
    if (connection == NULL && dial.refusal == NULL)
        return ws_fail_null(error, WS_ERROR_UNAVAILABLE, "%s did not answer: %s", server->url,
                            failure->message);
    if (connection == NULL)
        g_propagate_error(error, g_steal_pointer(&dial.refusal));
    g_clear_error(&dial.refusal);
    return (GIOStream *)connection;
}

/* One byte at a time: what follows is the gateway's. */
static guint
read_status(GInputStream *in)
{
    g_autoptr(GString) head = g_string_new(NULL);
    for (char byte; head->len < MAX_HEAD_SIZE && !g_str_has_suffix(head->str, "\r\n\r\n") &&
                    g_input_stream_read(in, &byte, 1, NULL, NULL) == 1;)
        g_string_append_c(head, byte);
    guint status = 0;
    return soup_headers_parse_status_line(head->str, NULL, &status, NULL) ? status : 0;
}

GIOStream *
ws_server_open_tunnel(const WsServer *server, GError **error)
{
    g_autoptr(GIOStream) stream = connect_verified(server, error);
    if (stream == NULL ||
        !g_output_stream_printf(g_io_stream_get_output_stream(stream), NULL, NULL, error,
                                "GET " WS_SSH_TUNNEL_PATH " HTTP/1.1\r\nHost: %s\r\n"
                                "Authorization: Bearer %s\r\n" WS_API_HEADER ": " WS_API_VERSIONS
                                "\r\nConnection: Upgrade\r\nUpgrade: ssh\r\n\r\n",
                                server->url + strlen(SCHEME "://"), server->token))
        return NULL;
    guint status = read_status(g_io_stream_get_input_stream(stream));
    if (status != SOUP_STATUS_SWITCHING_PROTOCOLS)
        return ws_fail_null(error, WS_ERROR_UNAVAILABLE,
                            "%s did not open the way to its SSH gateway (status %u); `workspace "
                            "doctor` says why",
                            server->url, status);
    return g_steal_pointer(&stream);
}
