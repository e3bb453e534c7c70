/* workspace ssh, ssh-config and ssh-proxy */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/logins.h"
#include "client/cli/print.h"
#include "client/cli/ssh-files.h"
#include "client/cli/ssh-tunnel.h"
#include "common/fd.h"
#include "common/order.h"
#include "common/places.h"
#include "common/process.h"
#include "common/protocol.h"
#include "common/socket.h"

static GString *
string_from_bytes(GBytes *bytes)
{
    return g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
}

/* OWNER/NAME is NAME.OWNER.workspace: scp and git take what has a slash for a local path. */
static char *
host_of(const char *reference)
{
    g_auto(GStrv) parts = g_strsplit(reference, "/", 2);
    return parts[1] != NULL ? g_strconcat(parts[1], ".", parts[0], WS_SSH_SUFFIX, NULL)
                            : g_strconcat(reference, WS_SSH_SUFFIX, NULL);
}

static char *
reference_of(const char *host)
{
    gsize suffix = g_str_has_suffix(host, WS_SSH_SUFFIX) ? strlen(WS_SSH_SUFFIX) : 0;
    g_autofree char *name = g_strndup(host, strlen(host) - suffix);
    char *dot = strchr(name, '.');
    return dot != NULL ? g_strdup_printf("%s/%.*s", dot + 1, (int)(dot - name), name)
                       : g_steal_pointer(&name);
}

static gboolean
run_captured(WsCli *cli, GStrv argv, GError **error)
{
    g_autoptr(GSubprocess) ssh =
        g_subprocess_newv((const char *const *)argv,
                          G_SUBPROCESS_FLAGS_STDIN_INHERIT | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                              G_SUBPROCESS_FLAGS_STDERR_PIPE,
                          error);
    g_autoptr(GBytes) out_bytes = NULL;
    g_autoptr(GBytes) err_bytes = NULL;
    if (ssh == NULL || !g_subprocess_communicate(ssh, NULL, NULL, &out_bytes, &err_bytes, error))
        return FALSE;
    cli->status =
        g_subprocess_get_if_exited(ssh) ? g_subprocess_get_exit_status(ssh) : WS_STATUS_OWN_FAILURE;
    g_autoptr(GString) out = string_from_bytes(out_bytes);
    g_autoptr(GString) err = string_from_bytes(err_bytes);
    return ws_cli_print(cli, ws_describe_outcome(cli->status, out, err), NULL);
}

gboolean
ws_command_ssh(WsCli *cli, GError **error)
{
    gboolean wants_terminal = FALSE;
    const GOptionEntry options[] = {
        {"tty", 't', 0, G_OPTION_ARG_NONE, &wants_terminal, "Give COMMAND a terminal", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_COMMAND, error))
        return FALSE;
    const char *name = cli->arguments[0];
    g_autoptr(json_object) status = ws_cli_call_on(cli, "GET", name, "", NULL, error);
    g_autofree char *ssh = status == NULL ? NULL : ws_program_find("ssh", error);
    g_autofree char *config = NULL;
    g_autofree char *text = ssh == NULL ? NULL : ws_ssh_files_prepare(cli, &config, error);
    if (text == NULL)
        return FALSE;

    g_autofree char *host = host_of(name);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, ssh, "-F", config, "-o", "LogLevel=error", NULL);
    if (wants_terminal)
        g_strv_builder_add(words, "-tt");
    g_strv_builder_add_many(words, "--", host, NULL);
    g_strv_builder_addv(words, (const char **)cli->rest);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    if (cli->wants_json)
        return run_captured(cli, argv, error);
    signal(SIGPIPE, SIG_DFL);
    execv(ssh, argv);
    return ws_fail_errno(error, "cannot run %s", ssh);
}

gboolean
ws_command_ssh_config(WsCli *cli, GError **error)
{
    gboolean installs = FALSE;
    const GOptionEntry options[] = {
        {"install", 0, 0, G_OPTION_ARG_NONE, &installs, "Include it from ~/.ssh/config instead",
         NULL},
        {0},
    };
    g_autofree char *path = NULL;
    g_autofree char *text = ws_cli_parse(cli, options, 0, 0, WS_REST_NONE, error)
                                ? ws_ssh_files_prepare(cli, &path, error)
                                : NULL;
    if (text == NULL || (installs && !ws_ssh_files_install(path, error)))
        return FALSE;
    if (!cli->wants_json)
        fputs(installs ? "Installed: `ssh NAME" WS_SSH_SUFFIX "` now reaches a workspace.\n" : text,
              stdout);
    json_object *result = json_object_new_object();
    ws_json_set_string(result, "path", path);
    ws_json_set_string(result, "config", text);
    return ws_cli_print(cli, result, NULL);
}

/* An ssh config cannot put the host's name into the user's, so the gateway is told it in a line
 * before the protocol starts. ssh then takes over a local socket itself. */
gboolean
ws_command_ssh_proxy(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 1, 1, WS_REST_NONE, error))
        return FALSE;
    /* The config has the keys for one daemon, whatever the user has logged in to since. */
    if (cli->named_server == NULL)
        cli->named_server = g_strdup(WS_LOCAL_SERVER);
    g_autofree char *name = reference_of(cli->arguments[0]);
    if (!ws_reference_check(name, error) || ws_cli_server(cli, error) == NULL)
        return FALSE;
    g_autofree char *line = g_strconcat(name, "\n", NULL);
    if (cli->server->url != NULL)
        return ws_ssh_tunnel_run(cli->server, line, error);
    if (ws_cli_connect(cli, error) == NULL)
        return FALSE;
    g_autofree char *path = ws_home_path(WS_SSH_SOCKET);
    ws_autofd int fd = ws_socket_connect(path, error);
    return fd >= 0 && ((ws_fd_write_all(fd, line, strlen(line)) &&
                        ws_socket_send_fd(STDOUT_FILENO, "\n", fd)) ||
                       ws_fail_errno(error, "cannot hand the connection to ssh"));
}
