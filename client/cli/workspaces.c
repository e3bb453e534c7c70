/* workspace list, status, start, stop, suspend and delete */
#include <stdio.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"

static void
print_list(json_object *workspaces)
{
    ws_print_rows(workspaces, (const char *[]){"name", "state", "image", "source", NULL});
}

gboolean
ws_command_list(WsCli *cli, GError **error)
{
    return ws_cli_parse(cli, NULL, 0, 0, WS_REST_NONE, error) &&
           ws_cli_print(cli, ws_cli_call(cli, "GET", "/v1/workspaces", NULL, error), print_list);
}

static char *
format_setting(json_object *workspace, const char *key)
{
    json_object *value = json_object_object_get(workspace, key);
    if (g_str_equal(key, "memory") || g_str_equal(key, "disk"))
        return g_strdup_printf("%" G_GINT64_FORMAT " MiB", json_object_get_int64(value) >> 20);
    if (!g_str_equal(key, "ssh") || value == NULL)
        return ws_print_field(workspace, key);
    g_autofree char *user = ws_print_field(value, "user");
    g_autofree char *host = ws_print_field(value, "host");
    g_autofree char *port = ws_print_field(value, "port");
    return g_strdup_printf("%s@%s port %s", user, host, port);
}

static void
print_status(json_object *workspace)
{
    static const char *const keys[] = {
        "name", "state",       "error",     "source",      "config", "image",
        "user", "folder",      "cpus",      "memory",      "disk",   "auto_checkpoint",
        "idle", "forked_from", "isolation", "accelerator", "ssh",    "created"};
    WsTable *table = ws_table_new(2);
    for (gsize i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *value = format_setting(workspace, keys[i]);
        if (*value != '\0') {
            ws_table_take(table, g_strdup(keys[i]));
            ws_table_take(table, g_steal_pointer(&value));
        }
    }
    ws_table_print(table);
}

static gboolean
act_on_named(WsCli *cli, const char *method, const char *suffix, void (*print)(json_object *),
             GError **error)
{
    return ws_cli_parse(cli, NULL, 1, 1, WS_REST_NONE, error) &&
           ws_cli_print(cli, ws_cli_call_on(cli, method, cli->arguments[0], suffix, NULL, error),
                        print);
}

gboolean
ws_command_status(WsCli *cli, GError **error)
{
    return act_on_named(cli, "GET", "", print_status, error);
}

gboolean
ws_command_start(WsCli *cli, GError **error)
{
    return act_on_named(cli, "POST", "/start", NULL, error);
}

gboolean
ws_command_stop(WsCli *cli, GError **error)
{
    return act_on_named(cli, "POST", "/stop", NULL, error);
}

gboolean
ws_command_suspend(WsCli *cli, GError **error)
{
    return act_on_named(cli, "POST", "/suspend", NULL, error);
}

static gboolean
confirm_deletion(WsCli *cli, const char *name, GError **error)
{
    g_autoptr(json_object) workspace = ws_cli_call_on(cli, "GET", name, "", NULL, error);
    if (workspace == NULL)
        return FALSE;
    if (!isatty(STDIN_FILENO))
        return ws_fail_usage(error, "deleting %s removes its files and history; add --yes", name);
    g_autofree char *question = g_strdup_printf("Delete %s with its files and history?", name);
    return ws_ask(question) || ws_fail(error, WS_ERROR_CANCELLED, "%s was kept", name);
}

gboolean
ws_command_delete(WsCli *cli, GError **error)
{
    gboolean is_sure = FALSE;
    const GOptionEntry options[] = {
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &is_sure, "Do not ask; needed without a terminal", NULL},
        {0},
    };
    return ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error) &&
           (is_sure || confirm_deletion(cli, cli->arguments[0], error)) &&
           ws_cli_print(cli, ws_cli_call_on(cli, "DELETE", cli->arguments[0], "", NULL, error),
                        NULL);
}
