#include "guest/server/port.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/utsname.h>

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

void
ws_port_join(int fd, const char *text, WsStream *stream)
{
    ws_stream_send(stream, WS_MESSAGE_READY, g_variant_new_string(text));
    ws_splice_new(stream, fd, on_done, NULL);
}

static gboolean
parse_port(const char *text, guint16 *out_port, GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &number, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not a port", text);
    *out_port = number;
    return TRUE;
}

static int
dial_four(struct in_addr address, guint16 port)
{
    struct sockaddr_in four = {AF_INET, htons(port), .sin_addr = address};
    return dial(&four, sizeof four);
}

static int
dial_six(struct in6_addr address, guint16 port)
{
    struct sockaddr_in6 six = {AF_INET6, htons(port), .sin6_addr = address};
    return dial(&six, sizeof six);
}

static int
dial_loopback(guint16 port)
{
    int fd = dial_four((struct in_addr){htonl(INADDR_LOOPBACK)}, port);
    return fd >= 0 ? fd : dial_six(in6addr_loopback, port);
}

gboolean
ws_port_connect(const char *port, const char *address, WsStream *stream, GError **error)
{
    guint16 number = 0;
    struct in_addr four;
    if (!parse_port(port, &number, error))
        return FALSE;
    if (address != NULL && inet_pton(AF_INET, address, &four) != 1)
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not an IPv4 address", address);
    int fd = address != NULL ? dial_four(four, number) : dial_loopback(number);
    if (fd < 0)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "nothing listens on port %s in the %s", port,
                       address != NULL ? "service" : "workspace");
    ws_splice_new(stream, fd, on_done, NULL);
    return TRUE;
}

static int
dial_host(WsNames *names, const char *host, guint16 port)
{
    struct in_addr four;
    struct in6_addr six;
    if (g_ascii_strcasecmp(host, "localhost") == 0)
        return dial_loopback(port);
    if (inet_pton(AF_INET6, host, &six) == 1)
        return dial_six(six, port);
    if (inet_pton(AF_INET, host, &four) == 1)
        return dial_four(four, port);
    struct utsname system = {0};
    uname(&system);
    four.s_addr = htonl(ws_names_resolve(names, system.nodename, host));
    return four.s_addr != 0 ? dial_four(four, port) : -1;
}

gboolean
ws_port_dial(WsNames *names, const char *port, const char *host, WsStream *stream, GError **error)
{
    guint16 number = 0;
    if (!parse_port(port, &number, error))
        return FALSE;
    int fd = dial_host(names, host, number);
    if (fd < 0)
        return ws_fail(error, WS_ERROR_UNAVAILABLE,
                       "the workspace cannot connect to port %s of %.255s", port, host);
    ws_port_join(fd, "", stream);
    return TRUE;
}
