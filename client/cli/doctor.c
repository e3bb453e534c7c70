/* workspace doctor */
#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/process.h"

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

static void
add_finding(json_object *findings, const char *name, const char *status, const char *detail)
{
    json_object *finding = json_object_new_object();
    ws_json_set_string(finding, "name", name);
    ws_json_set_string(finding, "status", status);
    ws_json_set_string(finding, "detail", detail);
    ws_json_set_string(finding, "fix", NULL);
    json_object_array_add(findings, finding);
}

/* What a user of a server needs. Its host is for an admin to check. */
static json_object *
examine_as_user(WsCli *cli, GError **error)
{
    g_autoptr(json_object) me = ws_cli_call(cli, "GET", "/v1/me", NULL, error);
    if (me == NULL)
        return NULL;
    json_object *findings = json_object_get_boolean(json_object_object_get(me, "admin"))
                                ? ws_cli_call(cli, "GET", "/v1/doctor", NULL, error)
                                : json_object_new_array();
    if (findings == NULL)
        return NULL;
    g_autofree char *user = ws_print_field(me, "name");
    g_autofree char *login = g_strdup_printf(
        "%s at %s", user, cli->server->url != NULL ? cli->server->url : "the local daemon");
    add_finding(findings, "login", "ok", login);

    g_autoptr(GError) failure = NULL;
    g_autofree char *ssh = ws_program_find("ssh", &failure);
    g_autoptr(json_object) gateway =
        ssh != NULL ? ws_cli_call(cli, "GET", "/v1/ssh", NULL, &failure) : NULL;
    add_finding(findings, "ssh from here", gateway != NULL ? "ok" : "warning",
                gateway != NULL ? ssh : failure->message);
    return findings;
}

gboolean
ws_command_doctor(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 0, 0, WS_REST_NONE, error) || ws_cli_server(cli, error) == NULL)
        return FALSE;
    json_object *findings = cli->server->token != NULL
                                ? examine_as_user(cli, error)
                                : ws_cli_call(cli, "GET", "/v1/doctor", NULL, error);
    for (gsize i = 0; findings != NULL && i < json_object_array_length(findings); i++) {
        g_autofree char *status = ws_print_field(json_object_array_get_idx(findings, i), "status");
        if (g_str_equal(status, "missing"))
            cli->status = WS_EXIT_FAILED;
    }
    return ws_cli_print(cli, findings, print_findings);
}
