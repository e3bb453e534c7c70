/* workspace egress */
#include "client/cli/commands.h"
#include "client/cli/print.h"

static void
print_rules(json_object *rules)
{
    ws_print_rows(rules, (const char *[]){"rule", "secret", "allows", NULL});
}

static void
print_verdict(json_object *verdict)
{
    ws_print_member(verdict, "message");
}

static void
print_log(json_object *decisions)
{
    static const char *const counts[] = {"sent", "received", "duration_ms", "secrets", NULL};
    WsTable *table = ws_table_new(6);
    ws_table_add(table, NULL,
                 (const char *[]){"time", "sent", "received", "ms", "secrets", "decision", NULL});
    for (gsize i = 0; i < json_object_array_length(decisions); i++) {
        json_object *decision = json_object_array_get_idx(decisions, i);
        g_autofree char *message = ws_print_field(decision, "message");
        g_autofree char *failure = ws_print_field(decision, "error");
        ws_table_take(table, ws_print_local_time(decision, "time"));
        ws_table_add(table, decision, counts);
        ws_table_take(table, g_strconcat(message, *failure != '\0' ? "; " : "", failure, NULL));
    }
    ws_table_print(table);
}

static gboolean
change_rules(WsCli *cli, const char *action, GError **error)
{
    if (cli->arguments[2] == NULL)
        return ws_fail_usage(error, "a rule is missing");
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_strv(body, "rules", (const char *const *)cli->arguments + 2);
    g_autofree char *suffix = g_strconcat("/egress/", action, NULL);
    return ws_cli_print(cli, ws_cli_call_on(cli, "POST", cli->arguments[1], suffix, body, error),
                        NULL);
}

static gboolean
check(WsCli *cli, GError **error)
{
    if (g_strv_length(cli->arguments) != 3)
        return ws_fail_usage(error, "`check` takes NAME and HOST:PORT");
    g_autoptr(GString) suffix = g_string_new("/egress/check");
    ws_query_add(suffix, "target", cli->arguments[2]);
    json_object *verdict = ws_cli_call_on(cli, "GET", cli->arguments[1], suffix->str, NULL, error);
    if (verdict != NULL && !json_object_get_boolean(json_object_object_get(verdict, "allowed")))
        cli->status = WS_EXIT_DENIED;
    return ws_cli_print(cli, verdict, print_verdict);
}

gboolean
ws_command_egress(WsCli *cli, GError **error)
{
    g_autofree char *last = NULL;
    const GOptionEntry options[] = {
        {"last", 'n', 0, G_OPTION_ARG_FILENAME, &last, "For log: only the last N decisions", "N"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 2, G_MAXUINT, WS_REST_NONE, error))
        return FALSE;
    const char *action = cli->arguments[0];
    gboolean is_log = g_str_equal(action, "log");
    if (last != NULL && !is_log)
        return ws_fail_usage(error, "--last is for `log`");
    if (g_str_equal(action, "allow") || g_str_equal(action, "revoke"))
        return change_rules(cli, action, error);
    if (g_str_equal(action, "check"))
        return check(cli, error);
    if (!is_log && !g_str_equal(action, "list"))
        return ws_fail_usage(error, "\"%s\" is not allow, revoke, list, log or check", action);
    if (cli->arguments[2] != NULL)
        return ws_fail_usage(error, "unexpected argument \"%s\"", cli->arguments[2]);

    g_autoptr(GString) suffix = g_string_new(is_log ? "/egress/log" : "/egress");
    if (last != NULL)
        ws_query_add(suffix, "last", last);
    return ws_cli_print(cli,
                        ws_cli_call_on(cli, "GET", cli->arguments[1], suffix->str, NULL, error),
                        is_log ? print_log : print_rules);
}
