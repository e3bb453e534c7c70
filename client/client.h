/* A client of the daemon's API (docs/api.md). Calls block. A @path starts with "/v1/". */
#pragma once
#include <libsoup/soup.h>

#include "client/server.h"
#include "common/json.h"
#include "common/progress.h"

typedef struct WsClient WsClient;

/* Each connects only when it is first used. Nothing is sent to a server that is not verified. */
WsClient *ws_client_new(const char *socket_path, GError **error);
WsClient *ws_client_new_for(const WsServer *server, GError **error);
void ws_client_free(WsClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsClient, ws_client_free)

/* Has each request show @token, which must suit a header. */
void ws_client_set_token(WsClient *client, const char *token);

/* Has the calls that block end with WS_ERROR_CANCELLED, and hang up, once @cancellable is
 * triggered. It is borrowed, and may be NULL. */
void ws_client_set_cancellable(WsClient *client, GCancellable *cancellable);

/* Has an answer in JSON of more than about @size bytes fail with WS_ERROR_TOO_LARGE. */
void ws_client_set_max_answer(WsClient *client, gsize size);

/* @body and @progress may be NULL. The daemon's error arrives with its WsErrorCode. */
json_object *ws_client_call(WsClient *client, const char *method, const char *path,
                            json_object *body, const WsProgress *progress, GError **error);

/* Posts all that can be read from @fd. */
json_object *ws_client_upload(WsClient *client, const char *path, int fd, GError **error);

json_object *ws_client_put(WsClient *client, const char *path, GBytes *bytes, GError **error);

typedef struct {
    json_object *json; /* if the daemon answered in JSON; else the next two */
    GInputStream *bytes;
    guint64 size;
} WsDownload;

void ws_download_clear(WsDownload *download);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsDownload, ws_download_clear)

/* With no @body, the first is a GET like the second. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_client_post_for_download(WsClient *client, const char *path, json_object *body,
                                     WsDownload *out_download, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_client_download(WsClient *client, const char *path, WsDownload *out_download,
                            GError **error);

/* Starts to open a WebSocket. */
void ws_client_open_websocket(WsClient *client, const char *path, GCancellable *cancellable,
                              GAsyncReadyCallback callback, gpointer data);
SoupWebsocketConnection *ws_client_finish_websocket(GAsyncResult *result, GError **error);

/* Appends a query parameter to @path. */
void ws_query_add(GString *path, const char *key, const char *value);
