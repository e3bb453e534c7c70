#include "guest/server/server.h"

#include "common/channel.h"
#include "common/error.h"
#include "guest/server/children.h"
#include "guest/server/container.h"
#include "guest/server/egress.h"
#include "guest/server/engine.h"
#include "guest/server/errand.h"
#include "guest/server/furnish.h"
#include "guest/server/port.h"
#include "guest/server/session.h"

typedef struct {
    const WsPlatform *platform;
    GMainLoop *loop;
    WsChildren *children;
    WsContainer *container; /* NULL until it is started */
    WsEngine *engine;       /* NULL unless the container has Docker */
    WsNames *names;
    WsStream *freeze; /* the request that holds the disk still */
    guint freeze_timer;
    WsStream *shut_down; /* the request that waits for the container to end */
} Server;

static void
send_result(WsStream *stream, const GError *error)
{
    if (error != NULL)
        ws_stream_send(stream, WS_MESSAGE_FAILED, ws_failure_encode(error));
    else
        ws_stream_send(stream, WS_MESSAGE_DONE, NULL);
}

static void
answer(WsStream *stream, const GError *error)
{
    send_result(stream, error);
    ws_stream_close(stream);
}

static void
thaw(Server *server)
{
    if (server->freeze_timer != 0)
        server->platform->thaw();
    g_clear_handle_id(&server->freeze_timer, g_source_remove);
    g_clear_pointer(&server->freeze, ws_stream_close);
}

static void
on_freeze_closed(gpointer data)
{
    Server *server = data;
    server->freeze = NULL;
    thaw(server);
}

static gboolean
on_freeze_expired(gpointer server)
{
    thaw(server);
    return G_SOURCE_REMOVE;
}

static gboolean
serve_freeze(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    static const WsStreamHandlers handlers = {.closed = on_freeze_closed};
    thaw(server);
    if (!server->platform->freeze(error))
        return FALSE;
    server->freeze = stream;
    server->freeze_timer = g_timeout_add(g_variant_get_uint32(request), on_freeze_expired, server);
    ws_stream_set_handlers(stream, &handlers, server);
    send_result(stream, NULL);
    return TRUE;
}

/* A machine with no container is of no use, so it ends, once the host has had its answer. */
static void
on_container_ended(gpointer data)
{
    Server *server = data;
    thaw(server);
    g_clear_pointer(&server->container, ws_container_free);
    if (server->engine != NULL)
        ws_engine_stop(server->engine, NULL, NULL);
    g_autoptr(GError) error = NULL;
    server->platform->unmount(&error);
    if (server->shut_down != NULL)
        send_result(server->shut_down, error);
    else
        g_main_loop_quit(server->loop);
}

static void
on_shut_down_closed(gpointer data)
{
    Server *server = data;
    server->shut_down = NULL;
    if (server->container == NULL)
        g_main_loop_quit(server->loop);
}

static void
stop_container(gpointer data)
{
    const Server *server = data;
    if (server->container != NULL)
        ws_container_stop(server->container);
}

static gboolean
serve_shut_down(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    static const WsStreamHandlers handlers = {.closed = on_shut_down_closed};
    thaw(server);
    g_clear_pointer(&server->shut_down, ws_stream_close);
    server->shut_down = stream;
    ws_stream_set_handlers(stream, &handlers, server);
    if (server->engine != NULL)
        ws_engine_stop(server->engine, stop_container, server);
    else
        stop_container(server);
    return TRUE;
}

static gboolean
serve_start(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    g_auto(WsContainerSpec) spec = ws_container_spec_decode(request);
    if (!server->platform->mount(spec.disk_size, error))
        return FALSE;
    server->container =
        ws_container_start(&spec, server->children, on_container_ended, server, error);
    if (server->container == NULL) {
        server->platform->unmount(NULL);
        return FALSE;
    }
    answer(stream, NULL);
    return TRUE;
}

static gboolean
furnish(gconstpointer furnishing, GError **error)
{
    return ws_furnish(furnishing, error);
}

static gboolean
serve_furnish(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    g_auto(WsFurnishing) furnishing = ws_furnishing_decode(request);
    for (GStrv host = furnishing.hosts; *host != NULL; host++)
        ws_names_fix(server->names, *host);
    if (furnishing.has_docker && server->engine == NULL &&
        (server->engine = ws_engine_listen(server->container, server->children, error)) == NULL)
        return FALSE;
    return ws_errand_start(furnish, &furnishing, stream, server->container, server->children,
                           error);
}

static gboolean
serve_replay(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    if (!server->platform->mount(g_variant_get_uint64(request), error) ||
        !server->platform->unmount(error))
        return FALSE;
    answer(stream, NULL);
    return TRUE;
}

static gboolean
serve_sync(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    if (!server->platform->sync(error))
        return FALSE;
    answer(stream, NULL);
    return TRUE;
}

static gboolean
serve_refresh(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    gint64 time_us = 0;
    g_autoptr(GVariant) bytes = NULL;
    g_variant_get(request, "(x@ay)", &time_us, &bytes);
    g_autoptr(GBytes) entropy = g_variant_get_data_as_bytes(bytes);
    if (!server->platform->refresh(time_us, entropy, error))
        return FALSE;
    answer(stream, NULL);
    return TRUE;
}

static gboolean
serve_session(Server *server, WsStream *stream, GVariant *request, GError **error)
{
    g_auto(WsSessionSpec) spec = ws_session_spec_decode(request);
    if (spec.kind == WS_SESSION_CONNECT)
        return ws_port_connect(spec.argv[0], spec.argv[0] != NULL ? spec.argv[1] : NULL, stream,
                               error);
    return ws_session_start(&spec, stream, server->container, server->children, error);
}

/* A function that succeeds has taken the stream. */
static const struct {
    gboolean (*serve)(Server *server, WsStream *stream, GVariant *request, GError **error);
    gboolean needs_container; /* else it needs there to be none */
} requests[] = {
    [WS_MESSAGE_REFRESH] = {serve_refresh, FALSE},    [WS_MESSAGE_START] = {serve_start, FALSE},
    [WS_MESSAGE_REPLAY] = {serve_replay, FALSE},      [WS_MESSAGE_FREEZE] = {serve_freeze, TRUE},
    [WS_MESSAGE_SHUT_DOWN] = {serve_shut_down, TRUE}, [WS_MESSAGE_SESSION] = {serve_session, TRUE},
    [WS_MESSAGE_SYNC] = {serve_sync, TRUE},           [WS_MESSAGE_FURNISH] = {serve_furnish, TRUE},
};

static gboolean
serve(Server *server, WsStream *stream, WsMessageKind kind, GVariant *request, GError **error)
{
    if (kind >= G_N_ELEMENTS(requests) || requests[kind].serve == NULL)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "the workspace's agent is too old for this; stop and start the workspace");
    if (requests[kind].needs_container != (server->container != NULL))
        return ws_fail(error, WS_ERROR_CONFLICT, "the container is %s",
                       server->container != NULL ? "already running" : "not running");
    return requests[kind].serve(server, stream, request, error);
}

static void
on_opened(WsStream *stream, WsMessageKind kind, GVariant *request, gpointer server)
{
    g_autoptr(GError) error = NULL;
    if (!serve(server, stream, kind, request, &error))
        answer(stream, error);
}

gboolean
ws_server_run(const WsPlatform *platform, int channel_fd, GError **error)
{
    static const WsChannelHandlers handlers = {.opened = on_opened};
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    Server server = {
        .platform = platform, .loop = loop, .children = ws_children_new(), .names = ws_names_new()};
    WsChannel *channel = ws_channel_new(WS_CHANNEL_GUEST, channel_fd, &handlers, &server);
    gboolean is_listening = ws_egress_listen(channel, server.names, error);
    if (is_listening)
        g_main_loop_run(loop);
    ws_channel_free(channel);
    return is_listening;
}
