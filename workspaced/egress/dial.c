#include "workspaced/egress/dial.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"

#define ATTEMPT_MS (10 * 1000)
#define PROXY_MS (30 * 1000)
#define MAX_ATTEMPTS 4
#define MAX_PROXY_ANSWER 8192

static GArray *
addresses_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(WsAddress));
}

static void
add_address(GArray *addresses, const struct sockaddr *socket_address)
{
    WsAddress address;
    if (ws_address_from_socket(socket_address, &address))
        g_array_append_val(addresses, address);
}

GArray *
ws_own_addresses(GError **error)
{
    struct ifaddrs *first = NULL;
    if (getifaddrs(&first) < 0)
        return ws_fail_errno_null(error, "cannot list this host's addresses");
    GArray *addresses = addresses_new();
    for (const struct ifaddrs *each = first; each != NULL; each = each->ifa_next)
        add_address(addresses, each->ifa_addr);
    freeifaddrs(first);
    return addresses;
}

GArray *
ws_resolve(const char *name, GError **error)
{
    struct addrinfo *first = NULL;
    int result = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &first);
    if (result != 0)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "cannot resolve %s: %s", name,
                            gai_strerror(result));
    GArray *addresses = addresses_new();
    for (const struct addrinfo *each = first; each != NULL; each = each->ai_next)
        add_address(addresses, each->ai_addr);
    freeaddrinfo(first);
    return addresses;
}

static gboolean
connect_to(WsLink *link, const WsAddress *address, guint16 port, GError **error)
{
    struct sockaddr_storage where;
    socklen_t size = ws_address_to_socket(address, port, &where);
    ws_fd_clear(&link->fd);
    link->fd = socket(where.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link->fd < 0)
        return ws_fail_errno(error, "cannot connect");
    setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(link->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));

    /* Asking again gives the outcome of the first try. */
    gint64 deadline = ws_deadline_in(ATTEMPT_MS);
    while (connect(link->fd, (const struct sockaddr *)&where, size) < 0 && errno != EISCONN) {
        if (errno != EINPROGRESS && errno != EALREADY)
            return ws_fail(error, WS_ERROR_UNAVAILABLE, "cannot connect: %s", g_strerror(errno));
        link->wanted = POLLOUT;
        if (!ws_link_await(link, NULL, deadline, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean tunnel(WsLink *link, GUri *proxy, const WsTarget *target, GError **error);

/* Gives the one of @addresses that answered, directly or through @proxy. */
static char *
connect_to_any(WsLink *link, const GArray *addresses, guint16 port, GUri *proxy, GError **error)
{
    guint count = MIN(addresses->len, MAX_ATTEMPTS);
    for (guint i = 0; i < count; i++) {
        const WsAddress *address = &g_array_index(addresses, WsAddress, i);
        g_autofree char *text = ws_address_format(address);
        GError **if_last = i + 1 == count ? error : NULL;
        if (proxy != NULL ? tunnel(link, proxy, &(WsTarget){.host = text, .port = port}, if_last)
                          : connect_to(link, address, port, if_last))
            return g_steal_pointer(&text);
    }
    return count > 0 ? NULL : ws_fail_null(error, WS_ERROR_NOT_FOUND, "it has no address");
}

static gboolean
ask_for_tunnel(WsLink *link, GUri *proxy, const WsTarget *target, GError **error)
{
    g_autofree char *where = ws_target_format(target);
    g_autoptr(GString) request = g_string_new(NULL);
    g_string_printf(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", where, where);
    const char *login = g_uri_get_userinfo(proxy);
    g_autofree char *encoded =
        login != NULL ? g_base64_encode((const guchar *)login, strlen(login)) : NULL;
    if (login != NULL)
        g_string_append_printf(request, "Proxy-Authorization: Basic %s\r\n", encoded);
    g_string_append(request, "\r\n");
    gint64 deadline = ws_deadline_in(PROXY_MS);
    if (!ws_link_send(link, request->str, request->len, deadline, error))
        return FALSE;

    /* One byte at a time: what follows is the target's. */
    g_autoptr(GByteArray) answer = g_byte_array_new();
    while (answer->len < 16 || memcmp(answer->data + answer->len - 4, "\r\n\r\n", 4) != 0) {
        if (answer->len > MAX_PROXY_ANSWER)
            return ws_fail(error, WS_ERROR_FAILED, "its answer is too long");
        if (!ws_link_receive(link, answer, 1, deadline, error))
            return FALSE;
    }
    const char *text = (const char *)answer->data;
    return (memcmp(text, "HTTP/1.", 7) == 0 && text[9] == '2') ||
           ws_fail(error, WS_ERROR_FAILED, "it answered %.3s", text + 9);
}

static gboolean
tunnel(WsLink *link, GUri *proxy, const WsTarget *target, GError **error)
{
    g_autoptr(GArray) addresses = ws_resolve(g_uri_get_host(proxy), error);
    g_autofree char *reached =
        addresses == NULL ? NULL
                          : connect_to_any(link, addresses, g_uri_get_port(proxy), NULL, error);
    if (reached != NULL && ask_for_tunnel(link, proxy, target, error))
        return TRUE;
    g_prefix_error(error, "the proxy %s: ", g_uri_get_host(proxy));
    return FALSE;
}

/* Only a few addresses are tried, and on some hosts all of one family time out. */
static void
put_other_family_second(GArray *addresses)
{
    for (guint i = 1; i < addresses->len; i++) {
        WsAddress address = g_array_index(addresses, WsAddress, i);
        if (ws_address_is_v4(&address) !=
            ws_address_is_v4(&g_array_index(addresses, WsAddress, 0))) {
            g_array_insert_val(g_array_remove_index(addresses, i), 1, address);
            return;
        }
    }
}

gboolean
ws_dial_directly(WsLink *server, GArray *addresses, guint16 port, GError **error)
{
    put_other_family_second(addresses);
    g_autofree char *reached = connect_to_any(server, addresses, port, NULL, error);
    return reached != NULL;
}

/* If there is none, *@out_address is one that was refused. */
static GArray *
find_admitted(const WsPolicy *policy, const WsTarget *target, char **out_address, WsRuling *ruling,
              GError **error)
{
    g_autoptr(GArray) own = ws_own_addresses(error);
    g_autoptr(GArray) addresses = own == NULL ? NULL
                                  : target->is_address
                                      ? g_array_append_val(addresses_new(), target->address)
                                      : ws_resolve(target->host, error);
    if (addresses == NULL)
        return NULL;
    for (guint i = addresses->len; i-- > 0;) {
        const WsAddress *address = &g_array_index(addresses, WsAddress, i);
        WsRuling bar = ws_policy_judge_address(policy, target, address, own);
        if (bar.reason != NULL && addresses->len == 1) {
            *out_address = ws_address_format(address);
            ws_ruling_clear(ruling);
            *ruling = bar;
            return ws_fail_null(error, WS_ERROR_DENIED, "%s", bar.reason);
        }
        if (bar.reason != NULL)
            g_array_remove_index(addresses, i);
        ws_ruling_clear(&bar);
    }
    put_other_family_second(addresses);
    return g_steal_pointer(&addresses);
}

static GArray *
loopback_addresses(void)
{
    GArray *addresses = g_array_set_size(addresses_new(), 2);
    ws_address_parse("::1", &g_array_index(addresses, WsAddress, 1));
    ws_address_parse("127.0.0.1", &g_array_index(addresses, WsAddress, 0));
    return addresses;
}

gboolean
ws_dial(const WsEgressSettings *settings, const WsPolicy *policy, const WsTarget *target,
        WsLink *server, char **out_address, WsRuling *ruling, GError **error)
{
    gboolean is_host = ws_target_is_host(target);
    gboolean uses_proxy = settings->proxy != NULL && !is_host;
    if (uses_proxy && settings->proxy_resolves && !target->is_address)
        return tunnel(server, settings->proxy, target, error);

    g_autoptr(GArray) addresses =
        is_host ? loopback_addresses() : find_admitted(policy, target, out_address, ruling, error);
    if (addresses == NULL)
        return FALSE;
    *out_address =
        connect_to_any(server, addresses, target->port, uses_proxy ? settings->proxy : NULL, error);
    return *out_address != NULL;
}
