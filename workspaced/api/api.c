#include "workspaced/api/api.h"

#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/socket.h"
#include "workspaced/api/routes.h"
#include "workspaced/api/session.h"

#define MAX_BODY_SIZE (8 * 1024 * 1024)
#define UPLOADS_PATH "/v1/uploads"
#define SESSIONS_PATH "/v1/sessions"

/* The first "*" stands for a name, and a second for an item of what that names. */
static const struct {
    const char *method;
    const char *path;
    WsHandler handler;
} routes[] = {
    {"GET", "/v1/daemon", ws_route_daemon},
    {"POST", "/v1/daemon/stop", ws_route_daemon_stop},
    {"GET", "/v1/doctor", ws_route_doctor},
    {"GET", "/v1/ssh", ws_route_ssh},
    {"POST", "/v1/ssh/authorize", ws_route_ssh_authorize},
    {"POST", "/v1/keys", ws_route_key_add},
    {"GET", "/v1/workspaces", ws_route_list},
    {"POST", "/v1/workspaces", ws_route_create},
    {"GET", "/v1/workspaces/*", ws_route_status},
    {"DELETE", "/v1/workspaces/*", ws_route_delete},
    {"POST", "/v1/workspaces/*/up", ws_route_up},
    {"POST", "/v1/workspaces/*/start", ws_route_start},
    {"POST", "/v1/workspaces/*/stop", ws_route_stop},
    {"POST", "/v1/workspaces/*/suspend", ws_route_suspend},
    {"POST", "/v1/workspaces/*/update", ws_route_update},
    {"POST", "/v1/workspaces/*/rebuild", ws_route_rebuild},
    {"GET", "/v1/workspaces/*/checkpoints", ws_route_log},
    {"POST", "/v1/workspaces/*/checkpoints", ws_route_checkpoint},
    {"GET", "/v1/workspaces/*/diff", ws_route_diff},
    {"GET", "/v1/workspaces/*/files", ws_route_show},
    {"GET", "/v1/workspaces/*/events", ws_route_events},
    {"POST", "/v1/workspaces/*/logins", ws_route_login},
    {"GET", "/v1/workspaces/*/audit", ws_route_audit},
    {"POST", "/v1/workspaces/*/bisect", ws_route_bisect},
    {"POST", "/v1/workspaces/*/rollback", ws_route_rollback},
    {"POST", "/v1/workspaces/*/revert", ws_route_revert},
    {"POST", "/v1/workspaces/*/restore", ws_route_restore},
    {"POST", "/v1/workspaces/*/fork", ws_route_fork},
    {"GET", "/v1/workspaces/*/export", ws_route_export},
    {"GET", "/v1/workspaces/*/git", ws_route_git},
    {"POST", "/v1/workspaces/*/jobs", ws_route_job_start},
    {"GET", "/v1/workspaces/*/jobs", ws_route_job_list},
    {"GET", "/v1/workspaces/*/jobs/*", ws_route_job_status},
    {"GET", "/v1/workspaces/*/jobs/*/output", ws_route_job_output},
    {"POST", "/v1/workspaces/*/jobs/*/input", ws_route_job_input},
    {"POST", "/v1/workspaces/*/jobs/*/wait", ws_route_job_wait},
    {"POST", "/v1/workspaces/*/jobs/*/kill", ws_route_job_kill},
    {"POST", "/v1/imports", ws_route_import},
    {"GET", "/v1/usage", ws_route_usage},
    {"POST", "/v1/prune", ws_route_prune},
    {"GET", "/v1/fsck", ws_route_fsck},
    {"GET", "/v1/workspaces/*/egress", ws_route_egress_list},
    {"POST", "/v1/workspaces/*/egress/allow", ws_route_egress_allow},
    {"POST", "/v1/workspaces/*/egress/revoke", ws_route_egress_revoke},
    {"GET", "/v1/workspaces/*/egress/check", ws_route_egress_check},
    {"GET", "/v1/workspaces/*/egress/log", ws_route_egress_log},
    {"POST", "/v1/workspaces/*/secrets/grant", ws_route_secret_grant},
    {"POST", "/v1/workspaces/*/secrets/revoke", ws_route_secret_revoke},
    {"GET", "/v1/secrets", ws_route_secret_list},
    {"PUT", "/v1/secrets/*", ws_route_secret_add},
    {"DELETE", "/v1/secrets/*", ws_route_secret_remove},
};

static gboolean
matches(const char *pattern, const char *path, char **out_name, char **out_item)
{
    for (; *pattern != '\0'; pattern++) {
        gsize length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return FALSE;
        if (*pattern == '*')
            *(*out_name == NULL ? out_name : out_item) = g_strndup(path, length);
        path += length;
    }
    return *path == '\0';
}

static void
on_request(SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
           gpointer api)
{
    const char *method = soup_server_message_get_method(message);
    for (gsize i = 0; i < G_N_ELEMENTS(routes); i++) {
        g_autofree char *name = NULL;
        g_autofree char *item = NULL;
        if (strcmp(method, routes[i].method) == 0 && matches(routes[i].path, path, &name, &item)) {
            ws_request_dispatch(api, message, routes[i].handler, name, item);
            return;
        }
    }
    ws_reply_refuse(message, WS_ERROR_NOT_FOUND,
                    "the daemon has no such route; if it is older than the client, restart it");
}

static void
on_session(SoupServer *server, SoupServerMessage *message, const char *path,
           SoupWebsocketConnection *connection, gpointer api)
{
    const char *name = path + strlen(SESSIONS_PATH);
    ws_session_serve(api, connection, name + (*name == '/'));
}

static gboolean
is_trusted(SoupServerMessage *message)
{
    g_autoptr(GCredentials) peer =
        g_socket_get_credentials(soup_server_message_get_socket(message), NULL);
    uid_t uid = peer != NULL ? g_credentials_get_unix_user(peer, NULL) : (uid_t)-1;
    return uid == geteuid() || uid == 0;
}

static gboolean
is_body_bounded(SoupMessageHeaders *headers)
{
    return soup_message_headers_get_encoding(headers) != SOUP_ENCODING_CHUNKED &&
           soup_message_headers_get_content_length(headers) <= MAX_BODY_SIZE;
}

/* A message that has a status by now reaches no handler. */
static void
on_headers(SoupServerMessage *message, gpointer data)
{
    WsApi *api = data;
    /* libsoup 3.2 never closes a connection that was kept alive and that the client then closes. */
    if (soup_message_headers_get_one(soup_server_message_get_request_headers(message), "Upgrade") ==
        NULL)
        soup_message_headers_replace(soup_server_message_get_response_headers(message),
                                     "Connection", "close");
    if (soup_server_message_get_status(message) != 0)
        return;
    const char *path = g_uri_get_path(soup_server_message_get_uri(message));
    if (!is_trusted(message))
        ws_reply_refuse(message, WS_ERROR_DENIED, "this daemon belongs to another user");
    else if (g_atomic_int_get(&api->is_stopping))
        ws_reply_refuse(message, WS_ERROR_UNAVAILABLE, "the daemon is stopping");
    else if (strcmp(path, UPLOADS_PATH) == 0 &&
             soup_server_message_get_method(message) == SOUP_METHOD_POST)
        ws_uploads_receive(api->uploads, message);
    else if (!is_body_bounded(soup_server_message_get_request_headers(message)))
        ws_reply_refuse(message, WS_ERROR_INVALID, "a body needs a Content-Length of up to 8 MiB");
    else
        return;
    soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
}

static void
on_request_started(SoupServer *server, SoupServerMessage *message, gpointer api)
{
    g_signal_connect_after(message, "got-headers", G_CALLBACK(on_headers), api);
}

gboolean
ws_api_listen(WsApi *api, const char *path, GError **error)
{
    int fd = ws_socket_listen(path, error);
    g_autoptr(GSocket) socket = fd < 0 ? NULL : g_socket_new_from_fd(fd, error);
    if (socket == NULL)
        return FALSE;
    api->uploads = ws_uploads_new(api->core->scratch_folder);

    SoupServer *server = soup_server_new("server-header", "workspaced", NULL);
    g_signal_connect(server, "request-started", G_CALLBACK(on_request_started), api);
    soup_server_add_handler(server, NULL, on_request, api, NULL);
    soup_server_add_websocket_handler(server, SESSIONS_PATH, NULL, NULL, on_session, api, NULL);
    soup_server_remove_websocket_extension(server, SOUP_TYPE_WEBSOCKET_EXTENSION_DEFLATE);
    return soup_server_listen_socket(server, socket, 0, error);
}
