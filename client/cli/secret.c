/* workspace secret */
#include "client/cli/commands.h"
#include "client/cli/print.h"

static void
print_secrets(json_object *secrets)
{
    ws_print_rows(secrets, (const char *[]){"name", "hosts", "workspaces", NULL});
}

static json_object *
add(WsCli *cli, GStrv hosts, GError **error)
{
    g_autofree char *value = ws_read_hidden("Value: ", "value", error);
    if (value == NULL)
        return NULL;
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "value", value);
    ws_json_set_strv(body, "hosts", (const char *const *)hosts);
    return ws_cli_call_item(cli, "PUT", "/v1/secrets/", cli->arguments[1], "", body, error);
}

static json_object *
change_grant(WsCli *cli, GError **error)
{
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "secret", cli->arguments[2]);
    g_autofree char *suffix = g_strconcat("/secrets/", cli->arguments[0], NULL);
    return ws_cli_call_on(cli, "POST", cli->arguments[1], suffix, body, error);
}

gboolean
ws_command_secret(WsCli *cli, GError **error)
{
    g_auto(GStrv) hosts = NULL;
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &hosts,
         "For add: a host to which it may be sent", "HOST[:PORT]"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 3, WS_REST_NONE, error))
        return FALSE;
    if (g_str_equal(cli->arguments[0], "add") != (hosts != NULL))
        return ws_fail_usage(error, "`add` needs --host, and nothing else takes it");
    if (ws_cli_is_action(cli, "add", 1))
        return ws_cli_print(cli, add(cli, hosts, error), NULL);
    if (ws_cli_is_action(cli, "list", 0))
        return ws_cli_print(cli, ws_cli_call(cli, "GET", "/v1/secrets", NULL, error),
                            print_secrets);
    if (ws_cli_is_action(cli, "grant", 2) || ws_cli_is_action(cli, "revoke", 2))
        return ws_cli_print(cli, change_grant(cli, error), NULL);
    if (!ws_cli_is_action(cli, "remove", 1))
        return ws_fail_usage(error, "that is none of its forms; a value is given on stdin");
    return ws_cli_print(
        cli, ws_cli_call_item(cli, "DELETE", "/v1/secrets/", cli->arguments[1], "", NULL, error),
        NULL);
}
