#include "workspaced/ssh-listener.h"

#include <fcntl.h>

#include "common/places.h"
#include "common/socket.h"
#include "common/ssh-key.h"

#define DEFAULT_PORT 2222
#define MAX_GATEWAYS 512

typedef struct {
    WsSshListener public;
    GSocketService *service;
    char *key_path;
    guint gateways;
} Listener;

static void
on_gateway_ended(GObject *process, GAsyncResult *result, gpointer listener)
{
    ((Listener *)listener)->gateways--;
}

static gboolean
on_incoming(GSocketService *service, GSocketConnection *connection, GObject *source, gpointer data)
{
    Listener *listener = data;
    GSocket *socket = g_socket_connection_get_socket(connection);
    if (listener->gateways >= MAX_GATEWAYS)
        return TRUE;

    g_autofree char *program = ws_installed_path(WS_INSTALLED_GATEWAY);
    g_autofree char *api = ws_home_path(WS_API_SOCKET);
    gboolean is_local = g_socket_get_family(socket) == G_SOCKET_FAMILY_UNIX;
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_take_stdin_fd(launcher,
                                        fcntl(g_socket_get_fd(socket), F_DUPFD_CLOEXEC, 3));
    g_autoptr(GError) error = NULL;
    g_autoptr(GSubprocess) process = g_subprocess_launcher_spawn(
        launcher, &error, program, api, listener->key_path, is_local ? "--named" : NULL, NULL);
    if (process == NULL) {
        g_warning("Cannot start an SSH gateway: %s", error->message);
        return TRUE;
    }
    listener->gateways++;
    g_subprocess_wait_async(process, NULL, on_gateway_ended, listener);
    return TRUE;
}

static gboolean
listen_on_tcp(Listener *listener, GSocketAddress *address, GError **error)
{
    g_autoptr(GSocketAddress) bound = NULL;
    if (!g_socket_listener_add_address(G_SOCKET_LISTENER(listener->service), address,
                                       G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, NULL, &bound,
                                       error))
        return FALSE;
    GInetSocketAddress *inet = G_INET_SOCKET_ADDRESS(bound);
    listener->public.host = g_inet_address_to_string(g_inet_socket_address_get_address(inet));
    listener->public.port = g_inet_socket_address_get_port(inet);
    return TRUE;
}

static gboolean
listen_on_loopback(Listener *listener, guint16 port, GError **error)
{
    g_autoptr(GSocketAddress) address = g_inet_socket_address_new_from_string("127.0.0.1", port);
    return listen_on_tcp(listener, address, error);
}

static gboolean
listen_on_unix(Listener *listener, GError **error)
{
    g_autofree char *path = ws_home_path(WS_SSH_SOCKET);
    int fd = ws_socket_listen(path, error);
    g_autoptr(GSocket) socket = fd < 0 ? NULL : g_socket_new_from_fd(fd, error);
    return socket != NULL &&
           g_socket_listener_add_socket(G_SOCKET_LISTENER(listener->service), socket, NULL, error);
}

const WsSshListener *
ws_ssh_listen(GInetSocketAddress *address)
{
    Listener *listener = g_new0(Listener, 1);
    GError **failure = &listener->public.failure;
    listener->service = g_socket_service_new();
    listener->key_path = ws_home_path("ssh/host_key");
    g_socket_listener_set_backlog(G_SOCKET_LISTENER(listener->service), 128);
    g_signal_connect(listener->service, "incoming", G_CALLBACK(on_incoming), listener);

    listener->public.host_key = ws_ssh_key_ensure(listener->key_path, failure);
    if (listener->public.host_key != NULL &&
        (address != NULL ? listen_on_tcp(listener, G_SOCKET_ADDRESS(address), failure)
                         : listen_on_loopback(listener, DEFAULT_PORT, NULL) ||
                               listen_on_loopback(listener, 0, failure)))
        listen_on_unix(listener, failure);
    return &listener->public;
}
