#include "workspaced/egress/link.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

void
ws_link_clear(WsLink *link)
{
    g_clear_pointer(&link->tls, SSL_free);
    ws_fd_clear(&link->fd);
}

static gssize
judge(WsLink *link, gssize result, short event)
{
    if (result >= 0)
        return result;
    link->wanted = (short)(link->wanted | event);
    return errno == EAGAIN || errno == EINTR ? WS_LINK_WOULD_BLOCK : WS_LINK_FAILED;
}

gssize
ws_link_judge_tls(WsLink *link, int result)
{
    int kind = SSL_get_error(link->tls, result);
    if (kind != SSL_ERROR_WANT_READ && kind != SSL_ERROR_WANT_WRITE)
        return WS_LINK_FAILED;
    link->wanted = (short)(link->wanted | (kind == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT));
    return WS_LINK_WOULD_BLOCK;
}

gssize
ws_link_read(WsLink *link, void *buffer, gsize size)
{
    if (link->tls == NULL)
        return judge(link, read(link->fd, buffer, size), POLLIN);
    ERR_clear_error();
    int count = SSL_read(link->tls, buffer, (int)size);
    if (count > 0 || SSL_get_error(link->tls, count) == SSL_ERROR_ZERO_RETURN)
        return MAX(count, 0);
    return ws_link_judge_tls(link, count);
}

gssize
ws_link_write(WsLink *link, const void *bytes, gsize size)
{
    if (link->tls == NULL)
        return judge(link, send(link->fd, bytes, size, MSG_NOSIGNAL), POLLOUT);
    ERR_clear_error();
    int count = SSL_write(link->tls, bytes, (int)size);
    return count > 0 ? count : ws_link_judge_tls(link, count);
}

gssize
ws_link_end(WsLink *link)
{
    ERR_clear_error();
    int result = link->tls != NULL ? SSL_shutdown(link->tls) : 0;
    if (result < 0 && ws_link_judge_tls(link, result) == WS_LINK_WOULD_BLOCK)
        return WS_LINK_WOULD_BLOCK;
    shutdown(link->fd, SHUT_WR);
    return 0;
}

static struct pollfd
take_wish(WsLink *link)
{
    if (link == NULL || link->wanted == 0)
        return (struct pollfd){.fd = -1};
    struct pollfd wish = {.fd = link->fd, .events = link->wanted};
    link->wanted = 0;
    return wish;
}

gboolean
ws_link_await(WsLink *link, WsLink *other, gint64 deadline_us, GError **error)
{
    struct pollfd wishes[] = {take_wish(link),
                              take_wish(other),
                              {.fd = g_cancellable_get_fd(link->cancellable), .events = POLLIN}};
    gint64 left_ms = (deadline_us - g_get_monotonic_time()) / 1000;
    if (left_ms > 0)
        poll(wishes, G_N_ELEMENTS(wishes), (int)MIN(left_ms, G_MAXINT));
    g_cancellable_release_fd(link->cancellable);
    if (g_cancellable_is_cancelled(link->cancellable))
        return ws_fail(error, WS_ERROR_CANCELLED, "it was cut off");
    return left_ms > 0 || ws_fail(error, WS_ERROR_TIMED_OUT, "there was no answer in time");
}

gboolean
ws_link_receive(WsLink *link, GByteArray *bytes, gsize limit, gint64 deadline_us, GError **error)
{
    guint before = bytes->len;
    g_byte_array_set_size(bytes, before + limit);
    gssize count = 0;
    while ((count = ws_link_read(link, bytes->data + before, limit)) == WS_LINK_WOULD_BLOCK &&
           ws_link_await(link, NULL, deadline_us, error))
        continue;
    g_byte_array_set_size(bytes, before + MAX(count, 0));
    return count > 0 || (count != WS_LINK_WOULD_BLOCK &&
                         ws_fail(error, WS_ERROR_UNAVAILABLE, "the connection ended"));
}

gboolean
ws_link_send(WsLink *link, const void *bytes, gsize size, gint64 deadline_us, GError **error)
{
    for (gsize done = 0; done < size;) {
        gssize count = ws_link_write(link, (const guint8 *)bytes + done, size - done);
        if (count == WS_LINK_FAILED)
            return ws_fail(error, WS_ERROR_UNAVAILABLE, "the connection ended");
        if (count == WS_LINK_WOULD_BLOCK && !ws_link_await(link, NULL, deadline_us, error))
            return FALSE;
        done += MAX(count, 0);
    }
    return TRUE;
}
