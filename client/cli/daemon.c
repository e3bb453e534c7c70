/* workspace daemon */
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "client/cli/commands.h"
#include "client/cli/drain.h"
#include "client/cli/launcher.h"
#include "client/cli/print.h"
#include "common/fd.h"
#include "common/places.h"

#define END_TIMEOUT_MS (60 * 1000)

static gint64
number_in(json_object *object, const char *key)
{
    return json_object_get_int64(json_object_object_get(object, key));
}

static void
print_gauge(json_object *capacity, const char *key, gboolean is_size)
{
    json_object *gauge = json_object_object_get(capacity, key);
    int shift = is_size ? 20 : 0;
    printf("%-12s %" G_GINT64_FORMAT, key, number_in(gauge, "used") >> shift);
    if (number_in(gauge, "limit") != 0)
        printf(" of %" G_GINT64_FORMAT, number_in(gauge, "limit") >> shift);
    puts(is_size ? " MiB" : "");
}

static void
print_free(json_object *capacity, const char *key)
{
    g_autofree char *least = g_strconcat("min_", key, NULL);
    printf("%-12s %" G_GINT64_FORMAT " MiB, of which %" G_GINT64_FORMAT " must stay free\n", key,
           number_in(capacity, key) >> 20, number_in(capacity, least) >> 20);
}

static void
print_capacity(json_object *capacity)
{
    print_gauge(capacity, "vms", FALSE);
    print_gauge(capacity, "cpus", FALSE);
    print_gauge(capacity, "memory", TRUE);
    print_free(capacity, "free_memory");
    print_free(capacity, "free_disk");
    printf("%-12s %" G_GINT64_FORMAT "\n", "waiting", number_in(capacity, "waiting"));
}

static void
print_daemon(json_object *daemon)
{
    g_autofree char *pid = ws_print_field(daemon, "pid");
    g_autofree char *home = ws_print_field(daemon, "home");
    g_autofree char *server = ws_print_field(daemon, "server");
    if (*server != '\0')
        printf("running at %s\n", server);
    else if (*pid != '\0')
        printf("running as process %s in %s\n", pid, home);
    else
        puts("not running");
    json_object *api = json_object_object_get(daemon, "api");
    if (api != NULL) {
        g_autofree char *listen = ws_print_field(api, "listen");
        g_autofree char *fingerprint = ws_print_field(api, "fingerprint");
        printf("%-12s https://%s\n%-12s %s\n", "api", listen, "fingerprint", fingerprint);
    }
    json_object *capacity = json_object_object_get(daemon, "capacity");
    if (capacity != NULL)
        print_capacity(capacity);
}

static json_object *
describe_absence(void)
{
    json_object *object = json_object_new_object();
    ws_json_set_bool(object, "running", FALSE);
    json_object_object_add(object, "pid", NULL);
    return object;
}

static json_object *
describe_running(WsCli *cli, GError **error)
{
    json_object *object = ws_cli_call(cli, "GET", "/v1/daemon", NULL, error);
    if (object != NULL)
        ws_json_set_bool(object, "running", TRUE);
    if (object != NULL && cli->server->url != NULL)
        ws_json_set_string(object, "server", cli->server->url);
    return object;
}

/* VMs outlive a daemon that was killed, and it takes a daemon to shut them down. */
static gboolean
has_anything_to_stop(void)
{
    g_autofree char *run = ws_home_path(WS_RUN_FOLDER);
    g_autoptr(GDir) machines = g_dir_open(run, 0, NULL);
    return ws_launcher_find_daemon() != 0 ||
           (machines != NULL && g_dir_read_name(machines) != NULL);
}

/* Posts to the @route that ends the daemon, and waits for that if it is on this host. */
static json_object *
end_daemon(WsCli *cli, const char *route, GError **error)
{
    if (cli->server->url != NULL)
        return ws_cli_call(cli, "POST", route, NULL, error);
    if (!has_anything_to_stop())
        return json_tokener_parse("{\"workspaces\": []}");
    if (ws_cli_connect(cli, error) == NULL)
        return NULL;
    pid_t pid = ws_launcher_find_daemon();
    ws_autofd int process = pidfd_open(pid, 0);
    g_autoptr(json_object) result = ws_cli_call(cli, "POST", route, NULL, error);
    if (result == NULL)
        return NULL;
    if (process >= 0 && !ws_fd_wait(process, POLLIN, ws_deadline_in(END_TIMEOUT_MS)))
        return ws_fail_errno_null(error, "the daemon (process %d) does not end", pid);
    return g_steal_pointer(&result);
}

static json_object *
stop(WsCli *cli, GError **error)
{
    g_autoptr(json_object) result = end_daemon(cli, "/v1/daemon/stop", error);
    return result != NULL ? describe_absence() : NULL;
}

static gboolean
drain(WsCli *cli, GError **error)
{
    json_object *result = end_daemon(cli, "/v1/daemon/drain", error);
    if (result != NULL && ws_drain_has_failure(result))
        cli->status = WS_EXIT_FAILED;
    return ws_cli_print(cli, result, ws_drain_print);
}

gboolean
ws_command_daemon(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 1, 1, WS_REST_NONE, error) || ws_cli_server(cli, error) == NULL)
        return FALSE;
    const char *action = cli->arguments[0];
    if (g_str_equal(action, "stop"))
        return ws_cli_print(cli, stop(cli, error), NULL);
    if (g_str_equal(action, "drain"))
        return drain(cli, error);
    if (!g_str_equal(action, "start") && !g_str_equal(action, "status"))
        return ws_fail_usage(error, "\"%s\" is not start, stop, drain or status", action);
    if (g_str_equal(action, "start") || cli->server->url != NULL || ws_launcher_find_daemon() != 0)
        return ws_cli_print(cli, describe_running(cli, error), print_daemon);
    cli->status = WS_EXIT_FAILED;
    return ws_cli_print(cli, describe_absence(), print_daemon);
}
