#include "client/cli/ssh-files.h"

#include <stdlib.h>
#include <string.h>

#include "common/files.h"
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
    g_autofree char *key = ws_json_read_string(&reader, "host_key");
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

static char *
format_config(const char *key, const char *known_hosts, GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    g_autofree char *program = ws_installed_path(WS_INSTALLED_CLIENT);
    if (strpbrk(home, "\"\\\n\r") != NULL || strstr(home, "${") != NULL ||
        strpbrk(program, "\n\r") != NULL)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "an ssh config cannot name %s; set WORKSPACED_HOME to a plainer path",
                            home);
    g_autofree char *quoted_home = g_shell_quote(home);
    g_autofree char *quoted_program = g_shell_quote(program);
    g_autofree char *command =
        g_strdup_printf("env WORKSPACED_HOME=%s %s", quoted_home, quoted_program);
    g_autofree char *proxy = double_percents(command);
    g_autofree char *identity = double_percents(key);
    g_autofree char *hosts = double_percents(known_hosts);
    return g_strdup_printf("Host *" WS_SSH_SUFFIX "\n"
                           "    ProxyCommand %s ssh-proxy '%%n'\n"
                           "    ProxyUseFdpass yes\n"
                           "    IdentityFile \"%s\"\n"
                           "    IdentitiesOnly yes\n"
                           "    HostKeyAlias " HOST_ALIAS "\n"
                           "    UserKnownHostsFile \"%s\"\n"
                           "    StrictHostKeyChecking yes\n"
                           "    ForwardAgent no\n"
                           "    ForwardX11 no\n",
                           proxy, identity, hosts);
}

char *
ws_ssh_files_prepare(WsCli *cli, char **out_path, GError **error)
{
    g_autofree char *key = ws_client_path("ssh/id_ed25519");
    g_autofree char *known_hosts = ws_client_path("ssh/known_hosts");
    g_autofree char *path = ws_client_path("ssh/config");
    g_autofree char *text = format_config(key, known_hosts, error);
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
    if (present != NULL && strstr(present, line) != NULL)
        return TRUE;
    /* At the top: further down, it would belong to the last Host block. */
    g_autofree char *text = g_strconcat(line, present, NULL);
    return ws_make_folder(folder, error) &&
           ws_publish_file(real != NULL ? real : named, text, error);
}
