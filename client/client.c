#include "client/client.h"

#include <gio/gunixinputstream.h>
#include <string.h>

#include "common/api-version.h"
#include "common/error.h"
#include "common/fd.h"
#include "common/places.h"
#include "common/session-wire.h"
#include "common/socket.h"

#define JSON_TYPE "application/json"

struct WsClient {
    int folder;
    SoupSession *session;
    char *authorization;
    WsServer *remote;          /* NULL for a socket */
    GCancellable *cancellable; /* borrowed, or NULL */
    gsize max_answer;          /* 0 for any size */
};

WsClient *
ws_client_new(const char *socket_path, GError **error)
{
    int folder = -1;
    g_autofree char *short_path = ws_socket_short_path(socket_path, &folder, error);
    if (short_path == NULL)
        return NULL;
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(short_path);
    WsClient *client = g_new0(WsClient, 1);
    client->folder = folder;
    /* Without the last two, libsoup would load GIO's modules to look for proxies and certificates.
     */
    client->session = soup_session_new_with_options(
        "remote-connectable", address, "timeout", 0, "max-conns", 1024, "max-conns-per-host", 1024,
        "proxy-resolver", NULL, "tls-database", NULL, NULL);
    return client;
}

static WsClient *
remote_client_new(const WsServer *server, GError **error)
{
    g_autoptr(GTlsDatabase) authorities = NULL;
    if (!ws_server_load_authorities(server, &authorities, error))
        return NULL;
    WsClient *client = g_new0(WsClient, 1);
    client->folder = -1;
    client->remote = ws_server_copy(server);
    client->session =
        soup_session_new_with_options("timeout", 0, "max-conns", 1024, "max-conns-per-host", 1024,
                                      "proxy-resolver", NULL, "tls-database", authorities, NULL);
    return client;
}

WsClient *
ws_client_new_for(const WsServer *server, GError **error)
{
    g_autofree char *path = server->url == NULL ? ws_home_path(WS_API_SOCKET) : NULL;
    WsClient *client = path != NULL ? ws_client_new(path, error) : remote_client_new(server, error);
    if (client != NULL && server->token != NULL)
        ws_client_set_token(client, server->token);
    return client;
}

void
ws_client_free(WsClient *client)
{
    g_object_unref(client->session);
    ws_fd_clear(&client->folder);
    g_free(client->authorization);
    g_clear_pointer(&client->remote, ws_server_free);
    g_free(client);
}

void
ws_client_set_token(WsClient *client, const char *token)
{
    g_free(client->authorization);
    client->authorization = g_strconcat("Bearer ", token, NULL);
}

void
ws_client_set_cancellable(WsClient *client, GCancellable *cancellable)
{
    client->cancellable = cancellable;
}

void
ws_client_set_max_answer(WsClient *client, gsize size)
{
    client->max_answer = size;
}

/* NULL for a message to a socket. */
static const WsServer *
server_of(SoupMessage *message)
{
    return g_object_get_data(G_OBJECT(message), "server");
}

static gboolean
on_certificate(SoupMessage *message, GTlsCertificate *certificate, GTlsCertificateFlags faults)
{
    GError *refusal = NULL;
    if (ws_server_accept(server_of(message), certificate, faults, &refusal))
        return TRUE;
    g_object_set_data_full(G_OBJECT(message), "refusal", refusal, (GDestroyNotify)g_error_free);
    return FALSE;
}

static void
on_network_event(SoupMessage *message, GSocketClientEvent event, GIOStream *stream)
{
    ws_server_tend(event, stream);
}

static SoupMessage *
message_new(const WsClient *client, const char *method, const char *path)
{
    g_autofree char *uri =
        g_strconcat(client->remote != NULL ? client->remote->url : "http://localhost", path, NULL);
    SoupMessage *message = soup_message_new(method, uri);
    if (client->authorization != NULL)
        soup_message_headers_replace(soup_message_get_request_headers(message), "Authorization",
                                     client->authorization);
    soup_message_headers_replace(soup_message_get_request_headers(message), WS_API_HEADER,
                                 WS_API_VERSIONS);
    /* A redirect would take the token along. */
    soup_message_add_flags(message, SOUP_MESSAGE_NO_REDIRECT);
    if (client->remote != NULL) {
        g_object_set_data_full(G_OBJECT(message), "server", ws_server_copy(client->remote),
                               (GDestroyNotify)ws_server_free);
        g_signal_connect(message, "accept-certificate", G_CALLBACK(on_certificate), NULL);
        g_signal_connect(message, "network-event", G_CALLBACK(on_network_event), NULL);
    }
    return message;
}

static gboolean
has_type(SoupMessage *message, const char *type)
{
    SoupMessageHeaders *headers = soup_message_get_response_headers(message);
    return g_strcmp0(soup_message_headers_get_content_type(headers, NULL), type) == 0;
}

static gpointer
fail_lost(SoupMessage *message, GError **error, const GError *cause)
{
    const GError *refusal = g_object_get_data(G_OBJECT(message), "refusal");
    const char *reason = cause != NULL ? cause->message : "it has ended";
    if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        return ws_fail_null(error, WS_ERROR_CANCELLED, "the request was cancelled");
    if (refusal != NULL)
        return ws_fail_null(error, refusal->code, "%s", refusal->message);
    if (server_of(message) != NULL)
        return ws_fail_null(error, WS_ERROR_UNAVAILABLE, "%s did not answer: %s",
                            server_of(message)->url, reason);
    return ws_fail_null(error, WS_ERROR_UNAVAILABLE,
                        "the daemon did not answer (%s); see daemon.log in its state folder",
                        reason);
}

/* Every daemon that serves TLS sends the header. */
static gboolean
check_daemon(SoupMessage *message, GError **error)
{
    const char *versions =
        soup_message_headers_get_one(soup_message_get_response_headers(message), WS_API_HEADER);
    if (versions == NULL && server_of(message) != NULL)
        return ws_fail(error, WS_ERROR_UNAVAILABLE,
                       "what answers at %s (with status %u) is not workspaced; check the URL",
                       server_of(message)->url, soup_message_get_status(message));
    return ws_api_check_daemon(versions, error);
}

static GInputStream *
send_message(WsClient *client, SoupMessage *message, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GInputStream) stream =
        soup_session_send(client->session, message, client->cancellable, &failure);
    if (stream == NULL)
        return fail_lost(message, error, failure);
    return check_daemon(message, error) ? g_steal_pointer(&stream) : NULL;
}

/* Moves what is buffered to @line, up to a newline. Whether there was one. */
static gboolean
take_buffered(GBufferedInputStream *lines, GString *line)
{
    gsize size = 0;
    const char *bytes = g_buffered_input_stream_peek_buffer(lines, &size);
    const char *end = memchr(bytes, '\n', size);
    g_string_append_len(line, bytes, end != NULL ? end - bytes : (gssize)size);
    g_input_stream_skip(G_INPUT_STREAM(lines), end != NULL ? (gsize)(end - bytes) + 1 : size, NULL,
                        NULL);
    return end != NULL;
}

static json_object *
read_line(const WsClient *client, SoupMessage *message, GBufferedInputStream *lines, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    while (!take_buffered(lines, line)) {
        if (client->max_answer != 0 && line->len > client->max_answer)
            return ws_fail_null(error, WS_ERROR_TOO_LARGE, "the answer is larger than %zu MiB",
                                client->max_answer >> 20);
        g_autoptr(GError) failure = NULL;
        gssize count = g_buffered_input_stream_fill(lines, -1, client->cancellable, &failure);
        if (count < 0 || (count == 0 && line->len == 0))
            return fail_lost(message, error, failure);
        if (count == 0)
            break;
    }
    return ws_json_parse(line->str, line->len, error);
}

static void
report(const WsProgress *progress, json_object *event)
{
    g_auto(WsJsonReader) reader = ws_json_reader(event);
    for (WsProgressKind kind = 0; kind < WS_PROGRESS_KIND_COUNT; kind++) {
        g_autofree char *text = ws_json_read_string(&reader, ws_progress_kind_name(kind));
        WsProgressEvent read = {kind, text, ws_json_read_int(&reader, "done", 0, G_MAXINT64, 0),
                                ws_json_read_int(&reader, "total", 0, G_MAXINT64, 0)};
        if (text != NULL)
            ws_progress_report(progress, &read);
    }
}

static json_object *
read_answer(const WsClient *client, SoupMessage *message, GInputStream *stream,
            const WsProgress *progress, GError **error)
{
    g_autoptr(GInputStream) lines = g_buffered_input_stream_new(stream);
    for (;;) {
        g_autoptr(json_object) object =
            read_line(client, message, G_BUFFERED_INPUT_STREAM(lines), error);
        if (object == NULL)
            return NULL;
        if (soup_message_get_status(message) == SOUP_STATUS_OK &&
            !has_type(message, WS_EVENTS_TYPE))
            return g_steal_pointer(&object);

        json_object *member = NULL;
        if (json_object_object_get_ex(object, "result", &member))
            return json_object_get(member);
        if (json_object_object_get_ex(object, "error", &member)) {
            g_propagate_error(error, ws_error_from_json(member));
            return NULL;
        }
        report(progress, object);
    }
}

static json_object *
exchange(WsClient *client, SoupMessage *message, const WsProgress *progress, GError **error)
{
    g_autoptr(GInputStream) stream = send_message(client, message, error);
    return stream != NULL ? read_answer(client, message, stream, progress, error) : NULL;
}

static void
set_body(SoupMessage *message, json_object *body)
{
    char *text = ws_json_format(body, FALSE);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    soup_message_set_request_body_from_bytes(message, JSON_TYPE, bytes);
}

json_object *
ws_client_call(WsClient *client, const char *method, const char *path, json_object *body,
               const WsProgress *progress, GError **error)
{
    g_autoptr(SoupMessage) message = message_new(client, method, path);
    if (body != NULL)
        set_body(message, body);
    if (progress != NULL)
        soup_message_headers_append(soup_message_get_request_headers(message), "Accept",
                                    WS_EVENTS_TYPE);
    return exchange(client, message, progress, error);
}

json_object *
ws_client_upload(WsClient *client, const char *path, int fd, GError **error)
{
    g_autoptr(SoupMessage) message = message_new(client, SOUP_METHOD_POST, path);
    g_autoptr(GInputStream) body = g_unix_input_stream_new(fd, FALSE);
    soup_message_set_request_body(message, "application/x-tar", body, -1);
    return exchange(client, message, NULL, error);
}

json_object *
ws_client_put(WsClient *client, const char *path, GBytes *bytes, GError **error)
{
    g_autoptr(SoupMessage) message = message_new(client, SOUP_METHOD_PUT, path);
    soup_message_set_request_body_from_bytes(message, "application/octet-stream", bytes);
    return exchange(client, message, NULL, error);
}

void
ws_download_clear(WsDownload *download)
{
    g_clear_pointer(&download->json, json_object_put);
    g_clear_object(&download->bytes);
}

gboolean
ws_client_download(WsClient *client, const char *path, WsDownload *out_download, GError **error)
{
    return ws_client_post_for_download(client, path, NULL, out_download, error);
}

gboolean
ws_client_post_for_download(WsClient *client, const char *path, json_object *body,
                            WsDownload *out_download, GError **error)
{
    g_autoptr(SoupMessage) message =
        message_new(client, body != NULL ? SOUP_METHOD_POST : SOUP_METHOD_GET, path);
    if (body != NULL)
        set_body(message, body);
    g_autoptr(GInputStream) stream = send_message(client, message, error);
    if (stream == NULL)
        return FALSE;
    if (soup_message_get_status(message) != SOUP_STATUS_OK || has_type(message, JSON_TYPE))
        return (out_download->json = read_answer(client, message, stream, NULL, error)) != NULL;
    out_download->bytes = g_steal_pointer(&stream);
    out_download->size =
        soup_message_headers_get_content_length(soup_message_get_response_headers(message));
    return TRUE;
}

/* libsoup gives no body of a handshake that failed, so the daemon repeats it in a header. */
static void
explain_refusal(SoupMessage *message, const GError *cause, GError **error)
{
    if (soup_message_get_status(message) == SOUP_STATUS_NONE) {
        fail_lost(message, error, cause);
        return;
    }
    if (!check_daemon(message, error))
        return;
    const char *escaped =
        soup_message_headers_get_one(soup_message_get_response_headers(message), WS_ERROR_HEADER);
    g_autofree char *text = escaped != NULL ? g_uri_unescape_string(escaped, NULL) : NULL;
    g_autoptr(json_object) object = text != NULL ? ws_json_parse(text, strlen(text), NULL) : NULL;
    if (object != NULL)
        g_propagate_error(error, ws_error_from_json(object));
    else
        ws_error_set(error, WS_ERROR_FAILED, "the daemon did not take the command: %s",
                     cause->message);
}

static void
on_websocket(GObject *session, GAsyncResult *result, gpointer data)
{
    g_autoptr(GTask) task = data;
    g_autoptr(GError) failure = NULL;
    SoupWebsocketConnection *connection =
        soup_session_websocket_connect_finish(SOUP_SESSION(session), result, &failure);
    if (connection != NULL) {
        g_task_return_pointer(task, connection, g_object_unref);
        return;
    }
    GError *error = NULL;
    explain_refusal(g_task_get_task_data(task), failure, &error);
    g_task_return_error(task, error);
}

void
ws_client_open_websocket(WsClient *client, const char *path, GCancellable *cancellable,
                         GAsyncReadyCallback callback, gpointer data)
{
    SoupMessage *message = message_new(client, SOUP_METHOD_GET, path);
    GTask *task = g_task_new(NULL, NULL, callback, data);
    g_task_set_task_data(task, message, g_object_unref);
    soup_session_websocket_connect_async(client->session, message, NULL, NULL, G_PRIORITY_DEFAULT,
                                         cancellable, on_websocket, task);
}

SoupWebsocketConnection *
ws_client_finish_websocket(GAsyncResult *result, GError **error)
{
    return g_task_propagate_pointer(G_TASK(result), error);
}

void
ws_query_add(GString *path, const char *key, const char *value)
{
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') != NULL ? '&' : '?', key);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}
