/* workspace secret */
#include <string.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/fd.h"

#define MAX_STDIN (64 * 1024)

static void
print_secrets(json_object *secrets)
{
    ws_print_rows(secrets, (const char *[]){"name", "hosts", "workspaces", NULL});
}

/* The end of the line, which echo and editors add, is no part of it. */
static char *
read_value(GError **error)
{
    if (isatty(STDIN_FILENO)) {
        const char *typed = getpass("Value: ");
        return typed != NULL ? g_strdup(typed) : ws_fail_errno_null(error, "cannot read the value");
    }
    g_autofree char *value = g_malloc0(MAX_STDIN + 1);
    gssize size = ws_fd_read_all(STDIN_FILENO, value, MAX_STDIN);
    if (size < 0)
        return ws_fail_errno_null(error, "cannot read the value from stdin");
    if (size == 0 || strlen(value) != (gsize)size)
        return ws_fail_null(error, WS_ERROR_INVALID, "give the value on stdin, as text");
    while (size > 0 && (value[size - 1] == '\n' || value[size - 1] == '\r'))
        value[--size] = '\0';
    return g_steal_pointer(&value);
}

static json_object *
add(WsCli *cli, GStrv hosts, GError **error)
{
    g_autofree char *value = read_value(error);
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
    const char *action = cli->arguments[0];
    guint count = g_strv_length(cli->arguments) - 1;
    if (g_str_equal(action, "add") != (hosts != NULL))
        return ws_fail_usage(error, "`add` needs --host, and nothing else takes it");
    if (g_str_equal(action, "add") && count == 1)
        return ws_cli_print(cli, add(cli, hosts, error), NULL);
    if (g_str_equal(action, "list") && count == 0)
        return ws_cli_print(cli, ws_cli_call(cli, "GET", "/v1/secrets", NULL, error),
                            print_secrets);
    if ((g_str_equal(action, "grant") || g_str_equal(action, "revoke")) && count == 2)
        return ws_cli_print(cli, change_grant(cli, error), NULL);
    if (!g_str_equal(action, "remove") || count != 1)
        return ws_fail_usage(error, "that is none of its forms; a value is given on stdin");
    return ws_cli_print(
        cli, ws_cli_call_item(cli, "DELETE", "/v1/secrets/", cli->arguments[1], "", NULL, error),
        NULL);
}
