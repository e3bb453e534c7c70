#include "workspaced/api/tcp-listener.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/files.h"
#include "common/places.h"
#include "common/socket.h"
#include "workspaced/api/identity.h"
#include "workspaced/api/tcp-visit.h"
#include "workspaced/peer.h"
#include "workspaced/threads.h"

#define MAX_STRANGERS 256

/* In the state folder. It keeps the variables that a user has exported true for the next daemon. */
#define LOOPBACK_FILE "e2b.address"

/* For the daemon's last word to a caller who has lost the right to be there. */
#define PARTING_MS 5000

typedef struct {
    WsTcpListener public;
    WsApi *api;
    SSL_CTX *context;
    GQueue strangers; /* the Connections that have shown no token yet, oldest first */
    guint count;      /* of all that have not been cut off */

    WsMonitor monitor;
    guint thread_count; /* under that */
} Listener;

typedef struct {
    Listener *listener;
    WsTcpVisit visit;
    char *origin;
    guint timer;
    gboolean is_cut_off;
    WsPermit *permit;
} Connection;

static void
cut_off(Connection *connection)
{
    Listener *listener = connection->listener;
    listener->count -= !connection->is_cut_off;
    connection->is_cut_off = TRUE;
    g_queue_remove(&listener->strangers, connection);
    g_clear_handle_id(&connection->timer, g_source_remove);
    g_cancellable_cancel(connection->visit.cancellable);
}

static gboolean
on_timer(gpointer connection)
{
    cut_off(connection);
    return G_SOURCE_REMOVE;
}

static void
on_permit_lost(const GError *reason, gpointer data)
{
    Connection *connection = data;
    if (!connection->is_cut_off)
        connection->timer = g_timeout_add(PARTING_MS, on_timer, connection);
}

/* The permit only keeps the connection open. The API judges the request by itself. */
static gboolean
admit(const WsClaim *claim, gpointer data, GError **error)
{
    Connection *connection = data;
    Listener *listener = connection->listener;
    connection->permit = ws_permit_new(listener->api->guard, claim, WS_RIGHT_CALLER, NULL, error);
    if (connection->permit == NULL)
        return FALSE;
    connection->permit->on_lost = on_permit_lost;
    connection->permit->data = connection;
    g_queue_remove(&listener->strangers, connection);
    g_clear_handle_id(&connection->timer, g_source_remove);
    return TRUE;
}

static void
forget(gpointer data)
{
    g_autofree Connection *connection = data;
    cut_off(connection);
    g_clear_pointer(&connection->permit, ws_permit_free);
    g_object_unref(connection->visit.cancellable);
    g_free(connection->origin);
}

static void
count_threads(Listener *listener, int change)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&listener->monitor);
    listener->thread_count += change;
}

static gboolean
has_no_thread(gpointer listener)
{
    return ((const Listener *)listener)->thread_count == 0;
}

void
ws_tcp_await_end(const WsTcpListener *listener)
{
    Listener *self = (Listener *)listener;
    ws_monitor_await(&self->monitor, has_no_thread, self, ws_deadline_in(PARTING_MS), NULL, NULL);
}

static void
serve(gpointer data)
{
    Connection *connection = data;
    count_threads(connection->listener, 1);
    ws_tcp_visit_run(&connection->visit);
    count_threads(connection->listener, -1);
    ws_post_to_main(forget, connection);
}

/* The oldest from the origin that has the most, so that a flood pushes out only itself. */
static Connection *
choose_victim(const Listener *listener)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    Connection *victim = NULL;
    guint most = 0;
    for (const GList *each = listener->strangers.tail; each != NULL; each = each->prev) {
        Connection *connection = each->data;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, connection->origin)) + 1;
        g_hash_table_insert(counts, connection->origin, GUINT_TO_POINTER(count));
        if (count >= most) {
            most = count;
            victim = connection;
        }
    }
    return victim;
}

static gboolean
on_incoming(GSocketService *service, GSocketConnection *accepted, GObject *source, gpointer data)
{
    Listener *listener = data;
    const WsApiSettings *settings = &listener->api->settings->api;
    g_autofree char *origin = ws_peer_network(accepted);
    GSocket *socket = g_socket_connection_get_socket(accepted);
    int fd = origin != NULL ? fcntl(g_socket_get_fd(socket), F_DUPFD_CLOEXEC, 3) : -1;
    if (fd < 0)
        return TRUE;
    ws_socket_tune_tcp(fd);
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){
        .listener = listener,
        .visit = {listener->api, fd, listener->context, g_cancellable_new(), admit, connection},
        .origin = g_steal_pointer(&origin),
        .timer = g_timeout_add(settings->timeout_ms, on_timer, connection),
    };
    g_queue_push_tail(&listener->strangers, connection);
    if (++listener->count > settings->max_connections || listener->strangers.length > MAX_STRANGERS)
        cut_off(choose_victim(listener));
    ws_run_on_worker(serve, connection);
    return TRUE;
}

/* @context is NULL for no TLS. */
static const WsTcpListener *
listen_on(WsApi *api, GInetSocketAddress *address, SSL_CTX *context, GError **error)
{
    g_autoptr(GSocketService) service = g_socket_service_new();
    g_autoptr(GSocketAddress) bound = NULL;
    g_socket_listener_set_backlog(G_SOCKET_LISTENER(service), MAX_STRANGERS);
    if (!g_socket_listener_add_address(G_SOCKET_LISTENER(service), G_SOCKET_ADDRESS(address),
                                       G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, NULL, &bound,
                                       error))
        return NULL;
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){
        .public = {g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(bound)),
                   context != NULL ? ws_identity_fingerprint(context) : NULL},
        .api = api,
        .context = context,
    };
    g_signal_connect(g_steal_pointer(&service), "incoming", G_CALLBACK(on_incoming), listener);
    return &listener->public;
}

static gboolean
listen_with_tls(WsApi *api, GError **error)
{
    const WsApiSettings *settings = &api->settings->api;
    SSL_CTX *context = ws_identity_load(settings, error);
    if (context == NULL)
        return FALSE;
    if ((api->tls = listen_on(api, settings->address, context, error)) == NULL) {
        SSL_CTX_free(context);
        g_prefix_error(error, "cannot listen where api.listen says: ");
        return FALSE;
    }
    g_message("The API is on %s, with the certificate %s", api->tls->address,
              api->tls->fingerprint);
    return TRUE;
}

static const WsTcpListener *
listen_on_loopback(WsApi *api, guint16 port, GError **error)
{
    g_autoptr(GSocketAddress) address = g_inet_socket_address_new_from_string("127.0.0.1", port);
    return listen_on(api, G_INET_SOCKET_ADDRESS(address), NULL, error);
}

static void
listen_as_before(WsApi *api)
{
    g_autofree char *path = ws_home_path(LOOPBACK_FILE);
    g_autofree char *text = NULL;
    const char *colon = g_file_get_contents(path, &text, NULL, NULL) ? strchr(text, ':') : NULL;
    guint64 port = 0;
    g_autoptr(GError) error = NULL;
    if (colon != NULL && g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT16, &port, NULL) &&
        (api->loopback = listen_on_loopback(api, port, &error)) == NULL)
        g_warning("The E2B SDKs cannot reach the daemon until `workspace e2b-env` is run again: %s",
                  error->message);
}

gboolean
ws_tcp_listen(WsApi *api, GError **error)
{
    GInetSocketAddress *plain = api->settings->e2b.address;
    if (plain == NULL) {
        listen_as_before(api);
    } else if ((api->loopback = listen_on(api, plain, NULL, error)) == NULL) {
        g_prefix_error(error, "cannot listen where e2b.listen says: ");
        return FALSE;
    }
    return api->settings->api.address == NULL || listen_with_tls(api, error);
}

typedef struct {
    WsApi *api;
    GError **error;
    const WsTcpListener *listener;
    gboolean is_new;
} Opening;

static void
open_loopback(gpointer data)
{
    Opening *opening = data;
    WsApi *api = opening->api;
    opening->is_new = api->loopback == NULL;
    if (opening->is_new)
        api->loopback = listen_on_loopback(api, 0, opening->error);
    opening->listener = api->loopback;
}

const WsTcpListener *
ws_tcp_ensure_loopback(WsApi *api, GError **error)
{
    Opening opening = {.api = api, .error = error};
    ws_call_on_main(open_loopback, &opening);
    g_autofree char *path = ws_home_path(LOOPBACK_FILE);
    return opening.listener != NULL &&
                   (!opening.is_new || ws_publish_file(path, opening.listener->address, error))
               ? opening.listener
               : NULL;
}
