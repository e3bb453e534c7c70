/* workspace login and logout */
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/logins.h"
#include "client/cli/print.h"

static void
print_login(json_object *login)
{
    g_autofree char *server = ws_print_field(login, "server");
    g_autofree char *user = ws_print_field(login, "user");
    printf("Logged in to %s as %s.\n", server, user);
}

static gboolean
read_token(WsServer *server, GError **error)
{
    g_autofree char *text = ws_read_hidden("Token: ", "token", error);
    g_free(server->token);
    server->token = text != NULL ? ws_server_parse_token(text, error) : NULL;
    return server->token != NULL;
}

/* A later login with no flag keeps the pin of an earlier one. */
gboolean
ws_command_login(WsCli *cli, GError **error)
{
    g_autofree char *fingerprint = NULL;
    g_autofree char *ca_file = NULL;
    const GOptionEntry options[] = {
        {"fingerprint", 0, 0, G_OPTION_ARG_FILENAME, &fingerprint,
         "Trust only the certificate that the server's `daemon status` shows", "sha256:HEX"},
        {"ca", 0, 0, G_OPTION_ARG_FILENAME, &ca_file, "Trust this CA, and not the system's",
         "FILE"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error))
        return FALSE;
    cli->server = ws_logins_find(cli->arguments[0], error);
    if (cli->server == NULL || !ws_logins_set_trust(cli->server, fingerprint, ca_file, error) ||
        !read_token(cli->server, error))
        return FALSE;
    g_autoptr(json_object) me = ws_cli_call(cli, "GET", "/v1/me", NULL, error);
    if (me == NULL || !ws_logins_add(cli->server, error))
        return FALSE;
    json_object *login = json_object_new_object();
    ws_json_set_string(login, "server", cli->server->url);
    json_object_object_add(login, "user", json_object_get(json_object_object_get(me, "name")));
    return ws_cli_print(cli, login, print_login);
}

static void
print_logout(json_object *logout)
{
    g_autofree char *server = ws_print_field(logout, "server");
    printf("Logged out of %s. The token works until it expires or is revoked.\n", server);
}

gboolean
ws_command_logout(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 0, 1, WS_REST_NONE, error))
        return FALSE;
    const char *named = cli->arguments[0] != NULL ? cli->arguments[0] : cli->named_server;
    g_autofree char *url = named != NULL ? ws_server_parse_url(named, error) : NULL;
    g_autofree char *removed = named == NULL || url != NULL ? ws_logins_remove(url, error) : NULL;
    if (removed == NULL)
        return FALSE;
    json_object *logout = json_object_new_object();
    ws_json_set_string(logout, "server", removed);
    return ws_cli_print(cli, logout, print_logout);
}
