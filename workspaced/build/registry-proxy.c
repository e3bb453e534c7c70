#include "workspaced/build/registry-proxy.h"

#include <netinet/in.h>
#include <openssl/crypto.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/build/registries.h"
#include "workspaced/egress/dial.h"
#include "workspaced/egress/http.h"
#include "workspaced/egress/relay.h"
#include "workspaced/random.h"
#include "workspaced/threads.h"

#define HEAD_TIMEOUT_MS (10 * 1000)
#define PIECE_SIZE 4096
#define RETRY_MS 100
#define OPENED "HTTP/1.1 200 OK\r\n\r\n"

typedef struct {
    const WsEgressSettings *settings;
    int listener;
    char *url;
    char *authorization; /* any account on the host can reach the port */
} Proxy;

typedef struct {
    const Proxy *proxy;
    WsLink client;
    WsTarget *target;
} Tunnel;

static gboolean
on_head(WsHead *head, WsBody *out_body, GByteArray *out, gpointer data, GError **error)
{
    Tunnel *tunnel = data;
    const char *expected = tunnel->proxy->authorization;
    const char *shown = ws_head_get(head, "Proxy-Authorization");
    *out_body = WS_BODY_RAW;
    if (shown == NULL || strlen(shown) != strlen(expected) ||
        CRYPTO_memcmp(shown, expected, strlen(expected)) != 0)
        return ws_fail(error, WS_ERROR_DENIED, "this proxy is only for the daemon");
    if (!g_str_equal(head->start[0], "CONNECT"))
        return ws_fail(error, WS_ERROR_DENIED, "a registry may lead only to servers with TLS");
    return (tunnel->target = ws_target_parse(head->start[1], error)) != NULL;
}

static void
on_body(const guint8 *bytes, gsize size, GByteArray *out, gpointer unused)
{
    g_byte_array_append(out, bytes, size);
}

static gboolean
read_target(Tunnel *tunnel, GByteArray *early, GError **error)
{
    static const WsHttpHandlers handlers = {on_head, on_body};
    WsHttp *http = ws_http_new(&handlers, tunnel);
    g_autoptr(GByteArray) piece = g_byte_array_new();
    gint64 deadline_us = ws_deadline_in(HEAD_TIMEOUT_MS);
    gboolean is_sound = TRUE;
    while (is_sound && tunnel->target == NULL)
        is_sound = ws_link_receive(&tunnel->client, g_byte_array_set_size(piece, 0), PIECE_SIZE,
                                   deadline_us, error) &&
                   ws_http_feed(http, piece->data, piece->len, early, error);
    ws_http_free(http);
    return is_sound;
}

static gboolean
reach(const Tunnel *tunnel, WsLink *server, GError **error)
{
    const WsTarget *target = tunnel->target;
    g_autoptr(GArray) addresses = ws_resolve(target->host, error);
    return addresses != NULL &&
           ws_registry_check_addresses(target, addresses, tunnel->proxy->settings, error) &&
           ws_dial_directly(server, addresses, target->port, error);
}

/* skopeo quotes the words of the status line, and so the user reads them. */
static void
refuse(Tunnel *tunnel, const GError *reason)
{
    g_autofree char *words = g_strdelimit(g_strdup(reason->message), "\r\n", ' ');
    g_autofree char *answer =
        g_strdup_printf("HTTP/1.1 502 %s\r\nContent-Length: 0\r\n\r\n", words);
    ws_link_send(&tunnel->client, answer, strlen(answer), ws_deadline_in(HEAD_TIMEOUT_MS), NULL);
}

static void
serve(gpointer data)
{
    g_autofree Tunnel *tunnel = data;
    g_autoptr(GByteArray) early = g_byte_array_new();
    g_auto(WsLink) server = WS_LINK_INIT(-1, NULL);
    g_autoptr(GError) failure = NULL;
    if (!read_target(tunnel, early, &failure) || !reach(tunnel, &server, &failure)) {
        refuse(tunnel, failure);
    } else if (ws_link_send(&tunnel->client, OPENED, strlen(OPENED), WS_FOREVER, NULL)) {
        WsRelay relay = {.guest = &tunnel->client, .server = &server, .ends_with_either = TRUE};
        G_GNUC_UNUSED gboolean is_whole = ws_relay_run(&relay, early, NULL);
    }
    ws_link_clear(&tunnel->client);
    g_clear_pointer(&tunnel->target, ws_target_free);
}

static void
accept_forever(gpointer data)
{
    const Proxy *proxy = data;
    for (;;) {
        int fd = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0)
            ws_run_on_worker(
                serve, g_memdup2(&(Tunnel){proxy, WS_LINK_INIT(fd, NULL), NULL}, sizeof(Tunnel)));
        else
            ws_pause(RETRY_MS, NULL, NULL);
    }
}

static gboolean
start(Proxy *proxy, const WsEgressSettings *settings, GError **error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ws_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return ws_fail_errno(error, "cannot start the proxy for registries");
    g_autofree char *login = ws_random_text("skopeo:");
    g_autofree char *encoded = g_base64_encode((const guchar *)login, strlen(login));
    *proxy = (Proxy){settings, g_steal_fd(&fd),
                     g_strdup_printf("http://%s@127.0.0.1:%u", login, ntohs(address.sin_port)),
                     g_strconcat("Basic ", encoded, NULL)};
    ws_run_on_worker(accept_forever, proxy);
    return TRUE;
}

const char *
ws_registry_proxy_url(const WsEgressSettings *settings, GError **error)
{
    static GMutex mutex;
    static Proxy proxy;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    return proxy.url != NULL || start(&proxy, settings, error) ? proxy.url : NULL;
}
