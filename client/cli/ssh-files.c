#include "client/cli/ssh-files.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/logins.h"
#include "common/files.h"
#include "common/names.h"
#include "common/places.h"
#include "common/ssh-key.h"

#define HOST_ALIAS "workspaced"

static gboolean
register_key(WsCli *cli, const char *path, GError **error)
{
    g_autofree char *key = ws_ssh_key_ensure(path, error);
    if (key == NULL)
        return FALSE;
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "key", key);
    g_autoptr(json_object) result = ws_cli_call(cli, "POST", "/v1/keys", body, error);
    return result != NULL;
}

static gboolean
update_file(const char *path, const char *text, GError **error)
{
    g_autofree char *present = NULL;
    return (g_file_get_contents(path, &present, NULL, NULL) && g_str_equal(present, text)) ||
           ws_publish_file(path, text, error);
}

static gboolean
trust_gateway(WsCli *cli, const char *path, GError **error)
{
    g_autoptr(json_object) gateway = ws_cli_call(cli, "GET", "/v1/ssh", NULL, error);
    if (gateway == NULL)
        return FALSE;
    g_auto(WsJsonReader) reader = ws_json_reader(gateway);
    g_autofree char *text = ws_json_read_string(&reader, "host_key");
    g_autofree char *key = ws_ssh_key_normalise(text != NULL ? text : "", error);
    if (key == NULL)
        return FALSE;
    g_autofree char *line = g_strconcat(HOST_ALIAS " ", key, "\n", NULL);
    return update_file(path, line, error);
}

/* ssh gives % a meaning in each of the options that take a path here. */
static char *
double_percents(const char *text)
{
    GString *out = g_string_new(text);
    g_string_replace(out, "%", "%%", 0);
    return g_string_free(out, FALSE);
}

static gboolean
check_plain(const char *path, GError **error)
{
    return (strpbrk(path, "\"\\\n\r") == NULL && strstr(path, "${") == NULL) ||
           ws_fail(error, WS_ERROR_INVALID,
                   "an ssh config cannot name %s; set WORKSPACED_HOME or XDG_CONFIG_HOME to a "
                   "plainer path",
                   path);
}

/* ssh may be run with another environment, so the command says where its files are. */
static char *
format_command(const WsServer *server, GError **error)
{
    g_autofree char *program = ws_installed_path(WS_INSTALLED_CLIENT);
    g_autofree char *folder =
        server->url != NULL ? g_strdup(g_get_user_config_dir()) : ws_home_path(NULL);
    if (!check_plain(folder, error) || (strpbrk(program, "\n\r") && !check_plain(program, error)))
        return NULL;
    g_autofree char *quoted_folder = g_shell_quote(folder);
    g_autofree char *quoted_program = g_shell_quote(program);
    return server->url != NULL
               ? g_strdup_printf("env XDG_CONFIG_HOME=%s %s --server '%s'", quoted_folder,
                                 quoted_program, server->url)
               : g_strdup_printf("env WORKSPACED_HOME=%s %s", quoted_folder, quoted_program);
}

static char *
format_config(const WsServer *server, const char *key, const char *known_hosts, GError **error)
{
    g_autofree char *command = check_plain(key, error) ? format_command(server, error) : NULL;
    if (command == NULL)
        return NULL;
    g_autofree char *proxy = double_percents(command);
    g_autofree char *identity = double_percents(key);
    g_autofree char *hosts = double_percents(known_hosts);
    return g_strdup_printf("Host *" WS_SSH_SUFFIX "\n"
                           "    ProxyCommand %s ssh-proxy '%%n'\n"
                           "    ProxyUseFdpass %s\n"
                           "    IdentityFile \"%s\"\n"
                           "    IdentitiesOnly yes\n"
                           "    HostKeyAlias " HOST_ALIAS "\n"
                           "    UserKnownHostsFile \"%s\"\n"
                           "    StrictHostKeyChecking yes\n"
                           "    ForwardAgent no\n"
                           "    ForwardX11 no\n",
                           proxy, server->url == NULL ? "yes" : "no", identity, hosts);
}

/* A key belongs to one user of one daemon, so each who comes with a token has a folder. */
static char *
choose_folder(WsCli *cli, GError **error)
{
    const WsServer *server = ws_cli_server(cli, error);
    if (server == NULL || server->token == NULL)
        return server != NULL ? ws_client_path("ssh") : NULL;
    g_autoptr(json_object) me = ws_cli_call(cli, "GET", "/v1/me", NULL, error);
    g_auto(WsJsonReader) reader = ws_json_reader(me);
    g_autofree char *user = ws_json_read_string(&reader, "name");
    if (me == NULL || !ws_user_name_check(user != NULL ? user : "", error))
        return NULL;
    g_autofree char *name =
        g_strconcat("ssh/", user, "@",
                    server->url != NULL ? strrchr(server->url, '/') + 1 : WS_LOCAL_SERVER, NULL);
    /* Include takes brackets for a pattern. */
    return ws_logins_path(g_strdelimit(name, "[]:%", '_'));
}

char *
ws_ssh_files_prepare(WsCli *cli, char **out_path, GError **error)
{
    g_autofree char *folder = choose_folder(cli, error);
    if (folder == NULL)
        return NULL;
    g_autofree char *key = g_build_filename(folder, "id_ed25519", NULL);
    g_autofree char *known_hosts = g_build_filename(folder, "known_hosts", NULL);
    g_autofree char *path = g_build_filename(folder, "config", NULL);
    g_autofree char *text = format_config(cli->server, key, known_hosts, error);
    if (text == NULL || !register_key(cli, key, error) || !trust_gateway(cli, known_hosts, error) ||
        !update_file(path, text, error))
        return NULL;
    *out_path = g_steal_pointer(&path);
    return g_steal_pointer(&text);
}

gboolean
ws_ssh_files_install(const char *path, GError **error)
{
    g_autofree char *folder = g_build_filename(g_get_home_dir(), ".ssh", NULL);
    g_autofree char *named = g_build_filename(folder, "config", NULL);
    /* It is often a link into a repository of dotfiles, and stays one. */
    g_autofree char *real = realpath(named, NULL);
    g_autofree char *present = NULL;
    if (real != NULL && !g_file_get_contents(real, &present, NULL, error))
        return FALSE;
    g_autofree char *line = g_strdup_printf("Include \"%s\"\n", path);
    /* At the top: further down, it would belong to the last Host block, or lose to the config of
     * another daemon. */
    if (present != NULL && g_str_has_prefix(present, line))
        return TRUE;
    g_autoptr(GString) text = g_string_new("\n");
    g_autofree char *whole_line = g_strconcat("\n", line, NULL);
    g_string_replace(g_string_append(text, present != NULL ? present : ""), whole_line, "\n", 0);
    g_string_prepend(g_string_erase(text, 0, 1), line);
    return ws_make_folder(folder, error) &&
           ws_publish_file(real != NULL ? real : named, text->str, error);
}
