#include "workspaced/build/feature-download.h"

#include <libsoup/soup.h>

#include "common/fd.h"
#include "snapshots/failure.h"
#include "workspaced/build/feature-tar.h"
#include "workspaced/build/feature-url.h"
#include "workspaced/egress/dial.h"

#define MAX_REDIRECTS 10
#define SILENCE_SECONDS 30
#define BLOCK_SIZE (64 * 1024)

typedef struct {
    const WsEgressSettings *settings;
    const WsPolicy *policy;
    const GArray *own;
    GCancellable *cancellable;
    int fd;
    GChecksum *checksum;
    GError *refusal; /* of an address that libsoup was about to connect to */
    gboolean is_trusted;
} Download;

static gboolean
check_address(const Download *self, GUri *url, GInetAddress *given, GError **error)
{
    g_autofree char *text = g_inet_address_to_string(given);
    WsAddress address;
    if (!ws_address_parse(text, &address))
        return ws_fail(error, WS_ERROR_DENIED, "%s is no address that can be judged", text);
    return ws_feature_url_check_address(url, &address, self->policy, self->own, error) &&
           (self->is_trusted ||
            ws_feature_url_check_opened(url, &address, self->policy, self->own, error));
}

/* The address is judged between the lookup and the connection, so a name cannot give one answer to
 * the check and another to libsoup. A socket that is closed does not connect. */
static void
on_network_event(SoupMessage *message, GSocketClientEvent event, GIOStream *stream, gpointer data)
{
    Download *self = data;
    if (event != G_SOCKET_CLIENT_CONNECTING)
        return;
    GSocketConnection *connection = G_SOCKET_CONNECTION(stream);
    g_clear_error(&self->refusal);
    g_autoptr(GSocketAddress) peer =
        g_socket_connection_get_remote_address(connection, &self->refusal);
    if (peer == NULL ||
        !check_address(self, soup_message_get_uri(message),
                       g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(peer)),
                       &self->refusal))
        g_socket_close(g_socket_connection_get_socket(connection), NULL);
}

/* The proxy looks the name up again. If it then gets another answer, that server still sees no
 * request, since it has no certificate for the name. */
static gboolean
check_for_proxy(const Download *self, GUri *url, GError **error)
{
    WsAddress literal;
    if (ws_address_parse(g_uri_get_host(url), &literal))
        return ws_feature_url_check_address(url, &literal, self->policy, self->own, error);
    if (self->settings->proxy_resolves)
        return TRUE;
    g_autoptr(GResolver) resolver = g_resolver_get_default();
    g_autolist(GInetAddress) addresses =
        g_resolver_lookup_by_name(resolver, g_uri_get_host(url), self->cancellable, error);
    for (const GList *each = addresses; each != NULL; each = each->next) {
        if (!check_address(self, url, each->data, error))
            return FALSE;
    }
    return addresses != NULL || ws_adopt(error, WS_ERROR_UNAVAILABLE);
}

/* Gives egress.ca its turn, after the system's CAs. */
static gboolean
on_unknown_certificate(SoupMessage *message, GTlsCertificate *chain, GTlsCertificateFlags faults,
                       gpointer data)
{
    const Download *self = data;
    const char *file = self->settings->ca_file;
    g_autofree char *path = file != NULL ? g_canonicalize_filename(file, NULL) : NULL;
    g_autoptr(GTlsDatabase) cas = path != NULL ? g_tls_file_database_new(path, NULL) : NULL;
    g_autoptr(GSocketConnectable) server =
        g_network_address_new(g_uri_get_host(soup_message_get_uri(message)), 0);
    return cas != NULL &&
           g_tls_database_verify_chain(cas, chain, G_TLS_DATABASE_PURPOSE_AUTHENTICATE_SERVER,
                                       server, NULL, G_TLS_DATABASE_VERIFY_NONE, NULL, NULL) == 0;
}

/* It ignores the desktop's proxy, and decodes nothing: the digest is of the file as it is kept. */
static SoupSession *
session_new(GUri *proxy)
{
    g_autofree char *text = proxy != NULL ? g_uri_to_string(proxy) : NULL;
    g_autoptr(GProxyResolver) resolver = g_simple_proxy_resolver_new(text, NULL);
    SoupSession *session = soup_session_new_with_options(
        "proxy-resolver", resolver, "timeout", SILENCE_SECONDS, "user-agent", "workspaced", NULL);
    soup_session_remove_feature_by_type(session, SOUP_TYPE_CONTENT_DECODER);
    return session;
}

static gboolean
receive(const Download *self, GInputStream *body, GError **error)
{
    g_autofree guchar *block = g_malloc(BLOCK_SIZE);
    for (guint64 size = 0; size <= WS_FEATURE_MAX_BYTES;) {
        gssize count = g_input_stream_read(body, block, BLOCK_SIZE, self->cancellable, error);
        if (count <= 0)
            return count == 0 || ws_adopt(error, WS_ERROR_UNAVAILABLE);
        if (!ws_fd_write_all(self->fd, block, count))
            return ws_fail_errno(error, "cannot store it");
        g_checksum_update(self->checksum, block, count);
        size += count;
    }
    return ws_fail(error, WS_ERROR_INVALID, "it is larger than %d MiB", WS_FEATURE_MAX_MIB);
}

static gboolean
read_answer(const Download *self, SoupMessage *message, GInputStream *body, GUri **out_next,
            GError **error)
{
    guint status = soup_message_get_status(message);
    const char *location =
        soup_message_headers_get_one(soup_message_get_response_headers(message), "Location");
    if (status == SOUP_STATUS_OK)
        return receive(self, body, error);
    if (SOUP_STATUS_IS_REDIRECTION(status) && location != NULL)
        *out_next = g_uri_parse_relative(soup_message_get_uri(message), location,
                                         SOUP_HTTP_URI_FLAGS, NULL);
    return *out_next != NULL ||
           ws_fail(error, status == SOUP_STATUS_NOT_FOUND ? WS_ERROR_NOT_FOUND : WS_ERROR_FAILED,
                   "%s answered with the status %u", g_uri_get_host(soup_message_get_uri(message)),
                   status);
}

/* Either stores the file, or gives the URL that it redirects to. */
static gboolean
ask(Download *self, GUri *url, GUri **out_next, GError **error)
{
    GUri *proxy = ws_feature_url_is_loopback(url) ? NULL : self->settings->proxy;
    if (proxy != NULL && !check_for_proxy(self, url, error))
        return FALSE;
    g_autoptr(SoupSession) session = session_new(proxy);
    g_autoptr(SoupMessage) message = soup_message_new_from_uri(SOUP_METHOD_GET, url);
    soup_message_add_flags(message, SOUP_MESSAGE_NO_REDIRECT);
    g_signal_connect(message, "accept-certificate", G_CALLBACK(on_unknown_certificate), self);
    if (proxy == NULL)
        g_signal_connect(message, "network-event", G_CALLBACK(on_network_event), self);

    g_autoptr(GError) failure = NULL;
    g_autoptr(GInputStream) body = soup_session_send(session, message, self->cancellable, &failure);
    g_autoptr(GError) refusal = g_steal_pointer(&self->refusal);
    if (body == NULL) {
        g_propagate_error(error, g_error_copy(refusal != NULL ? refusal : failure));
        return ws_adopt(error, WS_ERROR_UNAVAILABLE);
    }
    gboolean is_read = read_answer(self, message, body, out_next, error);

    /* Else closing the body would read it to its end, which it need not have. */
    g_autoptr(GCancellable) cancelled = g_cancellable_new();
    g_cancellable_cancel(cancelled);
    g_input_stream_close(body, cancelled, NULL);
    soup_session_abort(session);
    return is_read;
}

static gboolean
follow(Download *self, GUri *first, GError **error)
{
    g_autoptr(GUri) url = g_uri_ref(first);
    for (guint count = 0; url != NULL; count++) {
        if (count > MAX_REDIRECTS)
            return ws_fail(error, WS_ERROR_FAILED, "it redirects more than %d times",
                           MAX_REDIRECTS);
        g_autoptr(GUri) present = g_steal_pointer(&url);
        if (!ws_feature_url_check(present, first, error) || !ask(self, present, &url, error))
            return FALSE;
    }
    return TRUE;
}

char *
ws_feature_download(WsGate *gate, gboolean is_trusted, const char *url, int fd,
                    GCancellable *cancellable, GError **error)
{
    g_autoptr(GUri) first = g_uri_parse(url, SOUP_HTTP_URI_FLAGS, error);
    g_autoptr(GArray) own = first == NULL ? NULL : ws_own_addresses(error);
    if (own == NULL)
        return ws_adopt_null(error, WS_ERROR_INVALID);
    g_autoptr(WsPolicy) policy = ws_gate_ref_policy(gate);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    Download self = {
        ws_gate_settings(gate), policy, own, cancellable, fd, checksum, NULL, is_trusted};

    /* A session attaches its timers to the thread's context, which would be the main loop's. */
    g_autoptr(GMainContext) context = g_main_context_new();
    g_main_context_push_thread_default(context);
    gboolean is_stored = follow(&self, first, error);
    g_main_context_pop_thread_default(context);
    return is_stored ? g_strconcat("sha256:", g_checksum_get_string(checksum), NULL) : NULL;
}
