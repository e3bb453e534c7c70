#include "client/client.h"

#include <gio/gunixinputstream.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/session-wire.h"
#include "common/socket.h"

#define JSON_TYPE "application/json"

struct WsClient {
    int folder;
    SoupSession *session;
    char *authorization;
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

void
ws_client_free(WsClient *client)
{
    g_object_unref(client->session);
    ws_fd_clear(&client->folder);
    g_free(client->authorization);
    g_free(client);
}

void
ws_client_set_token(WsClient *client, const char *token)
{
    g_free(client->authorization);
    client->authorization = g_strconcat("Bearer ", token, NULL);
}

static SoupMessage *
message_new(const WsClient *client, const char *method, const char *path)
{
    g_autofree char *uri = g_strconcat("http://localhost", path, NULL);
    SoupMessage *message = soup_message_new(method, uri);
    if (client->authorization != NULL)
        soup_message_headers_replace(soup_message_get_request_headers(message), "Authorization",
                                     client->authorization);
    return message;
}

static gboolean
has_type(SoupMessage *message, const char *type)
{
    SoupMessageHeaders *headers = soup_message_get_response_headers(message);
    return g_strcmp0(soup_message_headers_get_content_type(headers, NULL), type) == 0;
}

static gpointer
fail_lost(GError **error, const GError *cause)
{
    return ws_fail_null(error, WS_ERROR_UNAVAILABLE,
                        "the daemon did not answer (%s); see daemon.log in its state folder",
                        cause != NULL ? cause->message : "it has ended");
}

static GInputStream *
send_message(WsClient *client, SoupMessage *message, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GInputStream *stream = soup_session_send(client->session, message, NULL, &failure);
    return stream != NULL ? stream : fail_lost(error, failure);
}

static json_object *
read_line(GDataInputStream *lines, GError **error)
{
    gsize length = 0;
    g_autoptr(GError) failure = NULL;
    g_autofree char *line = g_data_input_stream_read_line(lines, &length, NULL, &failure);
    return line != NULL ? ws_json_parse(line, length, error) : fail_lost(error, failure);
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
read_answer(SoupMessage *message, GInputStream *stream, const WsProgress *progress, GError **error)
{
    g_autoptr(GDataInputStream) lines = g_data_input_stream_new(stream);
    for (;;) {
        g_autoptr(json_object) object = read_line(lines, error);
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
    return stream != NULL ? read_answer(message, stream, progress, error) : NULL;
}

json_object *
ws_client_call(WsClient *client, const char *method, const char *path, json_object *body,
               const WsProgress *progress, GError **error)
{
    g_autoptr(SoupMessage) message = message_new(client, method, path);
    if (body != NULL) {
        char *text = ws_json_format(body, FALSE);
        g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
        soup_message_set_request_body_from_bytes(message, JSON_TYPE, bytes);
    }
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

void
ws_download_clear(WsDownload *download)
{
    g_clear_pointer(&download->json, json_object_put);
    g_clear_object(&download->bytes);
}

gboolean
ws_client_download(WsClient *client, const char *path, WsDownload *out_download, GError **error)
{
    g_autoptr(SoupMessage) message = message_new(client, SOUP_METHOD_GET, path);
    g_autoptr(GInputStream) stream = send_message(client, message, error);
    if (stream == NULL)
        return FALSE;
    if (soup_message_get_status(message) != SOUP_STATUS_OK || has_type(message, JSON_TYPE))
        return (out_download->json = read_answer(message, stream, NULL, error)) != NULL;
    out_download->bytes = g_steal_pointer(&stream);
    out_download->size =
        soup_message_headers_get_content_length(soup_message_get_response_headers(message));
    return TRUE;
}

void
ws_client_open_websocket(WsClient *client, const char *path, GCancellable *cancellable,
                         GAsyncReadyCallback callback, gpointer data)
{
    g_autoptr(SoupMessage) message = message_new(client, SOUP_METHOD_GET, path);
    soup_session_websocket_connect_async(client->session, message, NULL, NULL, G_PRIORITY_DEFAULT,
                                         cancellable, callback, data);
}

void
ws_query_add(GString *path, const char *key, const char *value)
{
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') != NULL ? '&' : '?', key);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}
