#include "guest/server/listeners.h"

#include <arpa/inet.h>
#include <glib-unix.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/account.h"
#include "guest/server/port.h"
#include "guest/server/server.h"

/* The container shares /dev with the agent, and it is in no checkpoint. */
#define AGENT_SOCKET_PREFIX "/dev/.ssh-agent-"

struct WsListeners {
    GHashTable *by_id;
};

typedef struct {
    WsListeners *all;
    char *id;
    int fd;
    char *path; /* of a Unix socket */
    WsStream *stream;
    guint watch; /* 0 from telling of a connection until that is asked for */
} Listener;

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un local;
} Address;

static void
listener_free(gpointer data)
{
    Listener *listener = data;
    g_clear_handle_id(&listener->watch, g_source_remove);
    ws_fd_clear(&listener->fd);
    if (listener->path != NULL)
        unlink(listener->path);
    g_free(listener->path);
    g_free(listener->id);
    g_free(listener);
}

WsListeners *
ws_listeners_new(void)
{
    WsListeners *self = g_new(WsListeners, 1);
    self->by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, listener_free);
    return self;
}

static gboolean
on_connection(int fd, GIOCondition condition, gpointer data)
{
    Listener *listener = data;
    listener->watch = 0;
    ws_stream_write(listener->stream, WS_LANE_STDOUT, "\n", 1);
    return G_SOURCE_REMOVE;
}

static void
watch(Listener *listener)
{
    if (listener->watch == 0 && ws_stream_credit(listener->stream) > 0)
        listener->watch = g_unix_fd_add(listener->fd, G_IO_IN, on_connection, listener);
}

static void
on_closed(gpointer data)
{
    const Listener *listener = data;
    g_hash_table_remove(listener->all->by_id, listener->id);
}

static void
add(WsListeners *self, Listener given, const char *place)
{
    static const WsStreamHandlers handlers = {.closed = on_closed};
    Listener *listener = g_memdup2(&given, sizeof given);
    listener->all = self;
    g_hash_table_insert(self->by_id, listener->id, listener);
    ws_stream_set_handlers(listener->stream, &handlers, listener);
    ws_stream_send(listener->stream, WS_MESSAGE_READY, g_variant_new_string(place));
    watch(listener);
}

static int
listen_at(const char *id, const WsListeners *self, const Address *address, socklen_t size)
{
    if (g_hash_table_contains(self->by_id, id)) {
        errno = EEXIST;
        return -1;
    }
    ws_autofd int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 ? g_steal_fd(&fd) : -1;
}

static gboolean
parse_address(const char *text, guint16 port, Address *out_address)
{
    out_address->six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    if (inet_pton(AF_INET6, text, &out_address->six.sin6_addr) == 1)
        return TRUE;
    out_address->four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, text, &out_address->four.sin_addr) == 1;
}

/* "ADDRESS PORT". The port is at the same place in both families. */
static char *
describe(const Address *address)
{
    char text[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_UNIX)
        return g_strdup("");
    inet_ntop(address->any.sa_family,
              address->any.sa_family == AF_INET ? (const void *)&address->four.sin_addr
                                                : &address->six.sin6_addr,
              text, sizeof text);
    return g_strdup_printf("%s %u", text, ntohs(address->four.sin_port));
}

gboolean
ws_listeners_open_port(WsListeners *self, const char *id, const char *port, const char *address,
                       WsStream *stream, GError **error)
{
    guint64 number = 0;
    Address place = {0};
    if (!g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, &number, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not a port", port);
    if (!parse_address(address, number, &place))
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not an IP address", address);
    ws_autofd int fd = listen_at(id, self, &place, sizeof place);
    if (fd < 0 || getsockname(fd, &place.any, &(socklen_t){sizeof place}) < 0)
        return ws_fail_errno(error, "cannot listen on port %s in the workspace", port);
    g_autofree char *text = describe(&place);
    add(self, (Listener){.id = g_strdup(id), .fd = g_steal_fd(&fd), .stream = stream}, text);
    return TRUE;
}

gboolean
ws_listeners_open_agent(WsListeners *self, const char *id, const char *user, WsStream *stream,
                        GError **error)
{
    g_autoptr(WsAccount) owner = ws_account_find(WS_DISK_MOUNT WS_DISK_ROOTFS "/etc", user, error);
    if (owner == NULL)
        return FALSE;
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *path = g_strconcat(AGENT_SOCKET_PREFIX, name, NULL);
    Address place = {.local = {.sun_family = AF_UNIX}};
    g_strlcpy(place.local.sun_path, path, sizeof place.local.sun_path);
    ws_autofd int fd = listen_at(id, self, &place, sizeof place.local);
    if (fd < 0 || chmod(path, 0600) < 0 || chown(path, owner->uid, owner->gid) < 0)
        return ws_fail_errno(error, "cannot make a socket for the SSH agent");
    add(self,
        (Listener){
            .id = g_strdup(id), .fd = g_steal_fd(&fd), .path = g_strdup(path), .stream = stream},
        path);
    return TRUE;
}

gboolean
ws_listeners_accept(WsListeners *self, const char *id, WsStream *stream, GError **error)
{
    Listener *listener = g_hash_table_lookup(self->by_id, id);
    if (listener == NULL)
        return ws_fail(error, WS_ERROR_NOT_FOUND, "nothing listens under that id");
    watch(listener);
    Address peer = {0};
    int fd = accept4(listener->fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
    if (fd < 0)
        return ws_fail_errno(error, "cannot accept a connection");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    g_autofree char *text = describe(&peer);
    ws_port_join(fd, text, stream);
    return TRUE;
}
