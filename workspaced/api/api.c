#include "workspaced/api/api.h"

#include <string.h>
#include <unistd.h>

#include "common/api-version.h"
#include "common/error.h"
#include "common/places.h"
#include "common/session-wire.h"
#include "common/socket.h"
#include "workspaced/api/passes.h"
#include "workspaced/api/routes.h"
#include "workspaced/api/session.h"
#include "workspaced/api/tcp-listener.h"

#define MAX_BODY_SIZE (8 * 1024 * 1024)
#define UPLOADS_PATH "/v1/uploads"
#define SESSIONS_PATH "/v1/sessions"

typedef struct {
    WsApi *api;
    gboolean trusts_peers;
} Server;

/* What is known of a message from its headers. */
typedef struct {
    WsRouteMatch match;
    WsPermit *permit;
    WsTally *tally; /* until it is ended, or a handler takes it */
} Arrival;

static void
arrival_free(gpointer data)
{
    Arrival *arrival = data;
    if (arrival->tally != NULL)
        ws_tally_end(arrival->tally, SOUP_STATUS_NONE);
    ws_route_match_clear(&arrival->match);
    g_clear_pointer(&arrival->permit, ws_permit_free);
    g_free(arrival);
}

static Arrival *
arrival_of(SoupServerMessage *message)
{
    return g_object_get_data(G_OBJECT(message), "arrival");
}

static const char *
find_bearer(SoupServerMessage *message)
{
    return ws_bearer_of(soup_message_headers_get_one(
        soup_server_message_get_request_headers(message), "Authorization"));
}

/* Whether its handler runs while its body arrives. */
static gboolean
has_inflow(const Arrival *arrival)
{
    return arrival->match.route != NULL && arrival->match.route->handler == ws_route_file_write;
}

static void
dispatch(WsApi *api, SoupServerMessage *message, Arrival *arrival)
{
    const WsRouteMatch *match = &arrival->match;
    ws_request_dispatch(api, message,
                        &(WsErrand){match->route->handler, match->name, match->item,
                                    find_bearer(message), g_steal_pointer(&arrival->tally),
                                    match->route->path, .has_inflow = has_inflow(arrival)},
                        g_steal_pointer(&arrival->permit));
}

static void
on_request(SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
           gpointer api)
{
    Arrival *arrival = arrival_of(message);
    if (has_inflow(arrival))
        return;
    if (arrival->permit->loss != NULL)
        ws_reply_now(message, NULL, arrival->permit->loss);
    else
        dispatch(api, message, arrival);
}

static void
on_session(SoupServer *server, SoupServerMessage *message, const char *path,
           SoupWebsocketConnection *connection, gpointer api)
{
    Arrival *arrival = arrival_of(message);
    ws_tally_end(g_steal_pointer(&arrival->tally), SOUP_STATUS_SWITCHING_PROTOCOLS);
    ws_session_serve(api, connection, g_steal_pointer(&arrival->permit));
}

static gboolean
is_own_account(SoupServerMessage *message)
{
    g_autoptr(GCredentials) peer =
        g_socket_get_credentials(soup_server_message_get_socket(message), NULL);
    uid_t uid = peer != NULL ? g_credentials_get_unix_user(peer, NULL) : (uid_t)-1;
    return uid == geteuid() || uid == 0;
}

static gboolean
check_body(SoupServerMessage *message, GError **error)
{
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(message);
    return (soup_message_headers_get_encoding(headers) != SOUP_ENCODING_CHUNKED &&
            soup_message_headers_get_content_length(headers) <= MAX_BODY_SIZE) ||
           ws_fail(error, WS_ERROR_INVALID, "a body needs a Content-Length of up to 8 MiB");
}

static gboolean
is_route(const Arrival *arrival, const char *path)
{
    return arrival->match.route != NULL && g_str_has_prefix(arrival->match.route->path, path);
}

/* Who is not known learns nothing, not even which routes there are. */
static gboolean
let_in(const Server *server, SoupServerMessage *message, Arrival *arrival, GError **error)
{
    const WsRoute *route = arrival->match.route;
    const char *bearer = find_bearer(message);
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(message);
    if (!ws_api_check_client(soup_message_headers_get_one(headers, WS_API_HEADER), error))
        return FALSE;
    if (bearer == NULL && server->trusts_peers && !is_own_account(message))
        return ws_fail(error, WS_ERROR_DENIED, "this daemon belongs to another user");
    WsClaim claim =
        bearer != NULL ? ws_pass_claim(bearer) : (WsClaim){.is_local = server->trusts_peers};
    arrival->permit =
        ws_permit_new(server->api->guard, &claim, route != NULL ? route->right : WS_RIGHT_CALLER,
                      arrival->match.name, error);
    if (arrival->permit == NULL) {
        g_autofree char *user = ws_guard_name_caller(server->api->guard, &claim);
        ws_tally_set_user(arrival->tally, user);
        return FALSE;
    }
    ws_tally_set_user(arrival->tally, arrival->permit->caller.user);
    if (arrival->permit->workspace != NULL)
        ws_tally_set_names(arrival->tally, arrival->permit->workspace, NULL);
    if (g_atomic_int_get(&server->api->is_stopping))
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "the daemon is stopping");
    if (route == NULL)
        return ws_fail(error, WS_ERROR_NOT_FOUND,
                       "the daemon has no such route; if it is older than the client, restart it");
    return is_route(arrival, UPLOADS_PATH) || has_inflow(arrival) || check_body(message, error);
}

static void
refuse(SoupServerMessage *message, Arrival *arrival, const GError *refusal)
{
    ws_tally_end_with(g_steal_pointer(&arrival->tally), refusal);
    ws_reply_now(message, NULL, refusal);
    if (!is_route(arrival, SESSIONS_PATH))
        return;
    g_autofree char *escaped = ws_reply_escape_error(refusal);
    soup_message_headers_replace(soup_server_message_get_response_headers(message), WS_ERROR_HEADER,
                                 escaped);
}

static void
on_finished(SoupServerMessage *message, gpointer data)
{
    Arrival *arrival = data;
    if (arrival->tally != NULL)
        ws_tally_end(g_steal_pointer(&arrival->tally), soup_server_message_get_status(message));
}

static void
begin_tally(SoupServerMessage *message, Arrival *arrival)
{
    const WsRoute *route = arrival->match.route;
    arrival->tally =
        route != NULL ? ws_tally_begin(route->method, route->path) : ws_tally_begin(NULL, NULL);
    ws_tally_set_names(arrival->tally, arrival->match.name, NULL);
    g_signal_connect(message, "finished", G_CALLBACK(on_finished), arrival);
}

/* A message that has a status by now reaches no handler. */
static void
on_headers(SoupServerMessage *message, gpointer data)
{
    const Server *server = data;
    Arrival *arrival = g_new0(Arrival, 1);
    g_object_set_data_full(G_OBJECT(message), "arrival", arrival, arrival_free);
    soup_message_headers_replace(soup_server_message_get_response_headers(message), WS_API_HEADER,
                                 WS_API_VERSIONS);
    if (soup_server_message_get_status(message) == 0) {
        arrival->match = ws_route_find(soup_server_message_get_method(message),
                                       g_uri_get_path(soup_server_message_get_uri(message)));
        begin_tally(message, arrival);
        g_autoptr(GError) refusal = NULL;
        if (!let_in(server, message, arrival, &refusal))
            refuse(message, arrival, refusal);
        else if (is_route(arrival, UPLOADS_PATH))
            ws_uploads_receive(server->api->uploads, message, arrival->permit);
        else if (has_inflow(arrival))
            dispatch(server->api, message, arrival);
    }
    gboolean is_answered = soup_server_message_get_status(message) != 0;
    if (is_answered)
        soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
    /* libsoup 3.2 never closes a connection that was kept alive and that the client then closes. */
    if (is_answered || !is_route(arrival, SESSIONS_PATH) ||
        soup_message_headers_get_one(soup_server_message_get_request_headers(message), "Upgrade") ==
            NULL)
        soup_message_headers_replace(soup_server_message_get_response_headers(message),
                                     "Connection", "close");
}

static void
on_request_started(SoupServer *soup, SoupServerMessage *message, gpointer server)
{
    g_signal_connect_after(message, "got-headers", G_CALLBACK(on_headers), server);
}

/* If it @trusts_peers, the daemon's own account and root need no token. */
static SoupServer *
server_new(WsApi *api, gboolean trusts_peers)
{
    /* With raw paths, the slash of OWNER/NAME stays escaped. */
    SoupServer *soup = soup_server_new("server-header", "workspaced", "raw-paths", TRUE, NULL);
    Server *server = g_memdup2(&(Server){api, trusts_peers}, sizeof *server);
    g_object_set_data_full(G_OBJECT(soup), "server", server, g_free);
    g_signal_connect(soup, "request-started", G_CALLBACK(on_request_started), server);
    soup_server_add_handler(soup, NULL, on_request, api, NULL);
    soup_server_add_websocket_handler(soup, SESSIONS_PATH, NULL, NULL, on_session, api, NULL);
    soup_server_remove_websocket_extension(soup, SOUP_TYPE_WEBSOCKET_EXTENSION_DEFLATE);
    return soup;
}

static gboolean
listen_in_home(WsApi *api, const char *name, gboolean trusts_peers, GError **error)
{
    g_autofree char *path = ws_home_path(name);
    int fd = ws_socket_listen(path, error);
    g_autoptr(GSocket) socket = fd < 0 ? NULL : g_socket_new_from_fd(fd, error);
    return socket != NULL &&
           soup_server_listen_socket(server_new(api, trusts_peers), socket, 0, error);
}

gboolean
ws_api_listen(WsApi *api, GError **error)
{
    api->uploads = ws_uploads_new(api->core->scratch_folder);
    if ((api->guard = ws_guard_new(error)) == NULL)
        return FALSE;
    /* A permit has only a name, and must not be left to open the next workspace with that name. */
    ws_core_watch_deletions(api->core, (WsWork)ws_guard_review, api->guard);
    return listen_in_home(api, WS_GATEWAY_SOCKET, FALSE, error) && ws_tcp_listen(api, error) &&
           listen_in_home(api, WS_API_SOCKET, TRUE, error);
}
