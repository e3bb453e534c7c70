#include "guest/server/port.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/splice.h"

/* Within the VM the answer is there at once, unless the listener's backlog is full. Such a
 * connection is used as it is: writes to it wait, and a failure shows as a reset. */
static int
dial(const void *address, socklen_t size)
{
    const struct sockaddr *generic = address;
    ws_autofd int fd = socket(generic->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(fd, generic, size) < 0 && errno != EINPROGRESS)
        return -1;
    int failure = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) < 0 ||
        failure != 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return g_steal_fd(&fd);
}

static void
on_done(WsStream *stream, gboolean is_clean, gpointer unused)
{
    if (stream != NULL)
        ws_stream_send(stream, WS_MESSAGE_EXITED, ws_exit_encode(&(WsExit){.status = !is_clean}));
}

gboolean
ws_port_connect(const char *port, const char *address, WsStream *stream, GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, &number, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not a port", port);
    struct sockaddr_in four = {AF_INET, htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, htons(number), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (address != NULL && inet_pton(AF_INET, address, &four.sin_addr) != 1)
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not an IPv4 address", address);
    int fd = dial(&four, sizeof four);
    if (fd < 0 && (address != NULL || (fd = dial(&six, sizeof six)) < 0))
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "nothing listens on port %s in the %s", port,
                       address != NULL ? "service" : "workspace");
    ws_splice_new(stream, fd, on_done, NULL);
    return TRUE;
}
