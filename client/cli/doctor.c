/* workspace doctor */
#include "client/cli/commands.h"
#include "client/cli/print.h"

static void
print_findings(json_object *findings)
{
    WsTable *table = ws_table_new(3);
    for (gsize i = 0; i < json_object_array_length(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        ws_table_add(table, finding, (const char *[]){"status", "name", "detail", NULL});
        g_autofree char *fix = ws_print_field(finding, "fix");
        if (*fix != '\0') {
            ws_table_add(table, NULL, (const char *[]){"", "", NULL});
            ws_table_take(table, g_strconcat("fix: ", fix, NULL));
        }
    }
    ws_table_print(table);
}

gboolean
ws_command_doctor(WsCli *cli, GError **error)
{
    json_object *findings = ws_cli_parse(cli, NULL, 0, 0, WS_REST_NONE, error)
                                ? ws_cli_call(cli, "GET", "/v1/doctor", NULL, error)
                                : NULL;
    for (gsize i = 0; findings != NULL && i < json_object_array_length(findings); i++) {
        g_autofree char *status = ws_print_field(json_object_array_get_idx(findings, i), "status");
        if (g_str_equal(status, "missing"))
            cli->status = WS_EXIT_FAILED;
    }
    return ws_cli_print(cli, findings, print_findings);
}
