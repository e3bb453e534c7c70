#include "common/splice.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/socket.h>

#include "common/fd.h"

#define READ_SIZE (64 * 1024)

struct WsSplice {
    WsStream *stream; /* NULL once the peer has closed it */
    int fd;
    guint watch;
    GIOCondition watched;
    WsSpliceDone done;
    gpointer data;

    GByteArray *unwritten;
    gboolean has_peer_ended;
    gboolean is_write_over;
    gboolean is_read_over;
    gboolean is_spoiled;
    gboolean is_broken;
};

static void pump(WsSplice *self);

void
ws_socket_reset(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
}

/* What cannot be written is dropped: the socket may still have a last answer to be read. */
static void
write_some(WsSplice *self)
{
    GByteArray *bytes = self->unwritten;
    if (bytes->len > 0) {
        ssize_t count =
            self->is_write_over ? 0 : send(self->fd, bytes->data, bytes->len, MSG_NOSIGNAL);
        self->is_write_over |= count < 0 && errno != EAGAIN;
        guint done = self->is_write_over ? bytes->len : (guint)MAX(count, 0);
        g_byte_array_remove_range(bytes, 0, done);
        if (self->stream != NULL)
            ws_stream_consumed(self->stream, done);
    }
    if (bytes->len == 0 && self->has_peer_ended && !self->is_write_over) {
        shutdown(self->fd, SHUT_WR);
        self->is_write_over = TRUE;
    }
}

static gsize
room_to_read(const WsSplice *self)
{
    return self->stream == NULL || self->is_read_over
               ? 0
               : MIN(ws_stream_credit(self->stream), READ_SIZE);
}

static void
read_some(WsSplice *self)
{
    static guint8 buffer[READ_SIZE];
    gsize room = room_to_read(self);
    if (room == 0)
        return;
    ssize_t count = read(self->fd, buffer, room);
    if (count > 0) {
        ws_stream_write(self->stream, WS_LANE_STDOUT, buffer, count);
    } else if (count == 0 && !self->is_spoiled) {
        self->is_read_over = TRUE;
        ws_stream_end(self->stream);
    } else if (count == 0 || errno != EAGAIN) {
        self->is_broken = TRUE;
    }
}

static void
finish(WsSplice *self)
{
    gboolean is_clean = self->is_read_over && self->has_peer_ended;
    g_clear_handle_id(&self->watch, g_source_remove);
    if (self->done != NULL)
        self->done(self->stream, is_clean, self->data);
    g_clear_pointer(&self->stream, ws_stream_close);
    /* A reset would discard what the kernel has yet to deliver of an answer that is whole. */
    if (self->has_peer_ended)
        close(self->fd);
    else
        ws_socket_reset(self->fd);
    g_byte_array_unref(self->unwritten);
    g_free(self);
}

static gboolean
on_ready(int fd, GIOCondition condition, gpointer self)
{
    pump(self);
    return G_SOURCE_CONTINUE;
}

static void
watch(WsSplice *self)
{
    GIOCondition wanted =
        (room_to_read(self) > 0 ? G_IO_IN : 0) | (self->unwritten->len > 0 ? G_IO_OUT : 0);
    if (wanted == self->watched)
        return;
    g_clear_handle_id(&self->watch, g_source_remove);
    self->watched = wanted;
    if (wanted != 0)
        self->watch = g_unix_fd_add(self->fd, wanted, on_ready, self);
}

static void
pump(WsSplice *self)
{
    write_some(self);
    read_some(self);
    if (self->is_broken || (self->is_read_over && self->is_write_over) ||
        (self->stream == NULL && self->unwritten->len == 0))
        finish(self);
    else
        watch(self);
}

static void
on_data(WsLane lane, const guint8 *bytes, gsize size, gpointer data)
{
    WsSplice *self = data;
    g_byte_array_append(self->unwritten, bytes, size);
    pump(self);
}

static void
on_ended(gpointer data)
{
    WsSplice *self = data;
    self->has_peer_ended = TRUE;
    pump(self);
}

static void
on_credit(gsize added, gpointer self)
{
    watch(self);
}

static void
on_closed(gpointer data)
{
    WsSplice *self = data;
    self->stream = NULL;
    self->is_broken = !self->has_peer_ended;
    pump(self);
}

WsSplice *
ws_splice_new(WsStream *stream, int fd, WsSpliceDone done, gpointer data)
{
    static const WsStreamHandlers handlers = {on_data, on_ended, NULL, on_credit, on_closed};
    WsSplice *self = g_new(WsSplice, 1);
    *self = (WsSplice){
        .stream = stream, .fd = fd, .done = done, .data = data, .unwritten = g_byte_array_new()};
    ws_fd_set_nonblocking(fd);
    ws_stream_set_handlers(stream, &handlers, self);
    watch(self);
    return self;
}

void
ws_splice_spoil(WsSplice *splice)
{
    splice->is_spoiled = TRUE;
}
