#include "client/cli/tunnel.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/socket.h>

#include "client/cli/print.h"
#include "client/session.h"
#include "common/splice.h"

#define READ_SIZE (64 * 1024)

typedef struct {
    GSource source;
    int fd;
    gpointer watch; /* NULL while nothing is awaited of the socket */
    WsSession *session;
    GByteArray *unwritten;
    gboolean is_read_over;
    gboolean has_peer_ended;
    gboolean is_finished;
    gboolean is_broken;
} Tunnel;

static void
wake(gpointer tunnel)
{
    g_source_set_ready_time(tunnel, 0);
}

static void
on_output(WsLane lane, GBytes *bytes, gpointer data)
{
    Tunnel *self = data;
    g_byte_array_append(self->unwritten, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    wake(self);
}

static void
on_ended(gpointer data)
{
    ((Tunnel *)data)->has_peer_ended = TRUE;
    wake(data);
}

static void
on_notice(const char *text, gpointer unused)
{
    ws_print_notice("", text);
}

static void
on_finished(const WsExit *ending, const GError *error, gpointer data)
{
    if (error != NULL)
        ws_print_notice("workspace: ", error->message);
    ((Tunnel *)data)->is_finished = TRUE;
    wake(data);
}

static void
write_some(Tunnel *self)
{
    GByteArray *bytes = self->unwritten;
    ssize_t count = bytes->len > 0 ? send(self->fd, bytes->data, bytes->len, MSG_NOSIGNAL) : 0;
    self->is_broken |= count < 0 && errno != EAGAIN;
    if (count > 0) {
        g_byte_array_remove_range(bytes, 0, count);
        ws_session_consumed(self->session, count);
    }
    if (bytes->len == 0 && self->has_peer_ended)
        shutdown(self->fd, SHUT_WR);
}

static gsize
room_to_read(const Tunnel *self)
{
    return self->is_read_over ? 0 : MIN(ws_session_credit(self->session), READ_SIZE);
}

static void
read_some(Tunnel *self)
{
    static char buffer[READ_SIZE];
    if (room_to_read(self) == 0)
        return;
    ssize_t count = read(self->fd, buffer, room_to_read(self));
    self->is_broken |= count < 0 && errno != EAGAIN;
    self->is_read_over = count == 0;
    if (count > 0)
        ws_session_write(self->session, buffer, count);
    else if (count == 0)
        ws_session_end_input(self->session);
}

static gboolean
dispatch(GSource *source, GSourceFunc unused, gpointer unused_data)
{
    Tunnel *self = (Tunnel *)source;
    g_source_set_ready_time(source, -1);
    write_some(self);
    read_some(self);
    if (self->watch != NULL)
        g_source_remove_unix_fd(source, g_steal_pointer(&self->watch));
    if (!self->is_broken && (!self->is_finished || self->unwritten->len > 0)) {
        GIOCondition wanted =
            (room_to_read(self) > 0 ? G_IO_IN : 0) | (self->unwritten->len > 0 ? G_IO_OUT : 0);
        self->watch = wanted != 0 ? g_source_add_unix_fd(source, self->fd, wanted) : NULL;
        return G_SOURCE_CONTINUE;
    }
    if (self->has_peer_ended)
        close(self->fd);
    else
        ws_socket_reset(self->fd);
    ws_session_free(self->session);
    g_byte_array_unref(self->unwritten);
    return G_SOURCE_REMOVE;
}

void
ws_tunnel_open(WsClient *client, const char *name, const char *service, guint16 port, int fd)
{
    static GSourceFuncs functions = {.dispatch = dispatch};
    static const WsSessionHandlers handlers = {wake, on_output, on_notice, on_finished,
                                               .ended = on_ended};
    g_autoptr(GSource) source = g_source_new(&functions, sizeof(Tunnel));
    Tunnel *self = (Tunnel *)source;
    g_autofree char *number = g_strdup_printf("%u", port);
    self->fd = fd;
    self->unwritten = g_byte_array_new();
    WsSessionSpec spec = {WS_SESSION_CONNECT, (char *[]){number, NULL}, .service = (char *)service};
    self->session = ws_session_open(client, name, &spec, &handlers, self);
    g_source_attach(source, NULL);
}
