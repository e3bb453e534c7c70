/* workspace forward */
#include <errno.h>
#include <glib-unix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "client/cli/tunnel.h"
#include "common/fd.h"

#define RETRY_US (100 * 1000)

typedef struct {
    WsCli *cli;
    guint16 local;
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
    if (rest > 1 || (rest == 1 && !g_ascii_isalpha(parts[count - 2][0])))
        return ws_fail_usage(error, "\"%s\" is not [LOCAL:][SERVICE:]PORT", text);
    return rest == 0 || g_str_equal(parts[count - 2], "localhost") ||
           ws_fail(error, WS_ERROR_UNSUPPORTED,
                   "there is no service %s: Compose is not supported yet", parts[count - 2]);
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
    ws_tunnel_open(forward->cli->client, forward->cli->arguments[0], forward->port, fd);
    return G_SOURCE_CONTINUE;
}

static gboolean
start(WsCli *cli, const char *text, json_object *started, GError **error)
{
    Forward forward = {.cli = cli};
    if (!parse(text, &forward, error))
        return FALSE;
    struct sockaddr_in address = {AF_INET, htons(forward.local),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ws_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return ws_fail(error, WS_ERROR_FAILED,
                       "cannot listen on 127.0.0.1:%u: %s; give 0:%u for any free port",
                       forward.local, g_strerror(errno), forward.port);

    json_object *object = json_object_new_object();
    ws_json_set_string(object, "host", "127.0.0.1");
    ws_json_set_int(object, "local", ntohs(address.sin_port));
    ws_json_set_int(object, "port", forward.port);
    json_object_array_add(started, object);
    g_unix_fd_add(g_steal_fd(&fd), G_IO_IN, on_connection, g_memdup2(&forward, sizeof forward));
    return TRUE;
}

static void
print_forwards(json_object *forwards)
{
    for (gsize i = 0; i < json_object_array_length(forwards); i++) {
        json_object *forward = json_object_array_get_idx(forwards, i);
        printf("127.0.0.1:%d -> %d\n",
               json_object_get_int(json_object_object_get(forward, "local")),
               json_object_get_int(json_object_object_get(forward, "port")));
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
    if (status == NULL)
        return FALSE;
    g_auto(WsJsonReader) reader = ws_json_reader(status);
    g_auto(GStrv) ports = cli->arguments[1] != NULL ? g_strdupv(cli->arguments + 1)
                                                    : ws_json_read_strv(&reader, "forward_ports");
    if (ports == NULL || *ports == NULL)
        return ws_fail_usage(error, "give a port: the config has no forwardPorts");

    g_autoptr(json_object) started = json_object_new_array();
    for (GStrv port = ports; *port != NULL; port++) {
        if (!start(cli, *port, started, error))
            return FALSE;
    }
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    g_unix_signal_add(SIGINT, on_signal, loop);
    g_unix_signal_add(SIGTERM, on_signal, loop);
    ws_cli_print(cli, g_steal_pointer(&started), print_forwards);
    fflush(stdout);
    g_main_loop_run(loop);
    return TRUE;
}
