/* workspace forward */
#include <errno.h>
#include <glib-unix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "client/cli/tunnel.h"
#include "common/fd.h"

#define RETRY_US (100 * 1000)

/* The workspace's, from its status. None is NULL. */
typedef struct {
    GStrv services;  /* its own first */
    GStrv published; /* OUTER=[SERVICE:]INNER */
} Ports;

typedef struct {
    WsCli *cli;
    guint16 local;
    char *service; /* NULL for the workspace */
    guint16 port;
} Forward;

static gboolean
parse_port(const char *text, guint min, guint16 *out_port)
{
    guint64 port = 0;
    gboolean is_port = g_ascii_string_to_unsigned(text, 10, min, G_MAXUINT16, &port, NULL);
    *out_port = is_port ? port : *out_port;
    return is_port;
}

/* [LOCAL:][SERVICE:]PORT */
static gboolean
parse(const char *text, Forward *out_forward, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    guint count = g_strv_length(parts);
    if (count == 0 || !parse_port(parts[count - 1], 1, &out_forward->port))
        return ws_fail_usage(error, "\"%s\" does not end in a port from 1 to 65535", text);
    out_forward->local = out_forward->port;
    guint rest = count - 1 - (count > 1 && parse_port(parts[0], 0, &out_forward->local));
    const char *service = rest == 1 ? parts[count - 2] : NULL;
    if (rest > 1 || (service != NULL && service[strspn(service, "0123456789")] == '\0'))
        return ws_fail_usage(error, "\"%s\" is not [LOCAL:][SERVICE:]PORT", text);
    out_forward->service = g_strdup(service);
    return TRUE;
}

static gboolean
follow_published(const Ports *ports, Forward *forward, GError **error)
{
    g_autofree char *outer = g_strdup_printf("%u", forward->port);
    const char *inner = forward->service == NULL ? g_environ_getenv(ports->published, outer) : NULL;
    guint16 local = forward->local;
    if (inner != NULL && !parse(inner, forward, error))
        return FALSE;
    forward->local = local;
    return TRUE;
}

static gboolean
check_service(const Ports *ports, Forward *forward, GError **error)
{
    if (g_strcmp0(forward->service, "localhost") == 0 ||
        g_strcmp0(forward->service, ports->services[0]) == 0)
        g_clear_pointer(&forward->service, g_free);
    if (forward->service == NULL ||
        g_strv_contains((const char *const *)ports->services, forward->service))
        return TRUE;
    g_autofree char *names = g_strjoinv(", ", ports->services);
    return ws_fail(error, WS_ERROR_NOT_FOUND, "there is no service %s; %s%s", forward->service,
                   *names != '\0' ? "these run: " : "the workspace has no Compose project", names);
}

static gboolean
on_connection(int listener, GIOCondition condition, gpointer data)
{
    const Forward *forward = data;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        g_usleep(RETRY_US); /* out of descriptors, and the listener stays ready */
        return G_SOURCE_CONTINUE;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    ws_tunnel_open(forward->cli->client, forward->cli->arguments[0], forward->service,
                   forward->port, fd);
    return G_SOURCE_CONTINUE;
}

/* Gives -1 with errno, or else sets *@port to the one that it got. */
static int
listen_on(guint16 *port)
{
    struct sockaddr_in address = {AF_INET, htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ws_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return -1;
    *port = ntohs(address.sin_port);
    return g_steal_fd(&fd);
}

static int
number_of(json_object *forward, const char *key)
{
    return json_object_get_int(json_object_object_get(forward, key));
}

static json_object *
find_started(json_object *started, guint16 local)
{
    for (gsize i = 0; i < json_object_array_length(started); i++) {
        if (number_of(json_object_array_get_idx(started, i), "local") == local)
            return json_object_array_get_idx(started, i);
    }
    return NULL;
}

static gboolean
leads_to(json_object *started, const Forward *forward)
{
    const char *service = json_object_get_string(json_object_object_get(started, "service"));
    return number_of(started, "port") == forward->port && g_strcmp0(service, forward->service) == 0;
}

static gboolean
start(Forward *forward, json_object *started, GError **error)
{
    /* A config may give two services one port, and Docker can publish one that only root may bind.
     */
    gboolean is_from_config = forward->cli->arguments[1] == NULL;
    json_object *rival = is_from_config ? find_started(started, forward->local) : NULL;
    if (rival != NULL && leads_to(rival, forward))
        return TRUE;
    int fd = listen_on(&forward->local);
    if (fd < 0 && is_from_config && (rival != NULL || errno == EACCES)) {
        forward->local = 0;
        fd = listen_on(&forward->local);
    }
    if (fd < 0)
        return ws_fail(error, WS_ERROR_FAILED,
                       "cannot listen on 127.0.0.1:%u: %s; give 0:%s%s%u for any free port",
                       forward->local, g_strerror(errno),
                       forward->service != NULL ? forward->service : "",
                       forward->service != NULL ? ":" : "", forward->port);

    json_object *object = json_object_new_object();
    ws_json_set_string(object, "host", "127.0.0.1");
    ws_json_set_int(object, "local", forward->local);
    ws_json_set_string(object, "service", forward->service);
    ws_json_set_int(object, "port", forward->port);
    json_object_array_add(started, object);
    g_unix_fd_add(fd, G_IO_IN, on_connection, g_memdup2(forward, sizeof *forward));
    forward->service = NULL;
    return TRUE;
}

/* A daemon of an earlier version gives no such list. */
static GStrv
read_list(WsJsonReader *reader, const char *key)
{
    GStrv list = ws_json_read_strv(reader, key);
    return list != NULL ? list : g_new0(char *, 1);
}

static gboolean
start_all(WsCli *cli, json_object *status, json_object *started, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(status);
    g_auto(GStrv) services = read_list(&reader, "services");
    g_auto(GStrv) published = read_list(&reader, "published");
    g_auto(GStrv) wanted = cli->arguments[1] != NULL ? g_strdupv(cli->arguments + 1)
                                                     : read_list(&reader, "forward_ports");
    if (*wanted == NULL)
        return ws_fail_usage(error, "give a port: the config has no forwardPorts");

    const Ports ports = {services, published};
    gboolean is_started = TRUE;
    for (GStrv text = wanted; is_started && *text != NULL; text++) {
        Forward forward = {.cli = cli};
        is_started = parse(*text, &forward, error) && follow_published(&ports, &forward, error) &&
                     check_service(&ports, &forward, error) && start(&forward, started, error);
        g_free(forward.service);
    }
    return is_started;
}

static void
print_forwards(json_object *forwards)
{
    for (gsize i = 0; i < json_object_array_length(forwards); i++) {
        json_object *forward = json_object_array_get_idx(forwards, i);
        g_autofree char *service = ws_print_field(forward, "service");
        printf("127.0.0.1:%d -> %s%s%d\n", number_of(forward, "local"), service,
               *service != '\0' ? ":" : "", number_of(forward, "port"));
    }
}

static gboolean
on_signal(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

gboolean
ws_command_forward(WsCli *cli, GError **error)
{
    g_autoptr(json_object) status =
        ws_cli_parse(cli, NULL, 1, G_MAXUINT, WS_REST_NONE, error)
            ? ws_cli_call_on(cli, "GET", cli->arguments[0], "", NULL, error)
            : NULL;
    g_autoptr(json_object) started = json_object_new_array();
    if (status == NULL || !start_all(cli, status, started, error))
        return FALSE;
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    g_unix_signal_add(SIGINT, on_signal, loop);
    g_unix_signal_add(SIGTERM, on_signal, loop);
    ws_cli_print(cli, g_steal_pointer(&started), print_forwards);
    fflush(stdout);
    g_main_loop_run(loop);
    return TRUE;
}
