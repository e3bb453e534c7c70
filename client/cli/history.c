/* workspace checkpoint, log, diff and rollback */
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"

static void
print_id(json_object *checkpoint)
{
    ws_print_member(checkpoint, "id");
}

gboolean
ws_command_checkpoint(WsCli *cli, GError **error)
{
    g_autofree char *message = NULL;
    g_autofree char *tag = NULL;
    const GOptionEntry options[] = {
        {"message", 'm', 0, G_OPTION_ARG_FILENAME, &message, "Say what this state is", "TEXT"},
        {"tag", 0, 0, G_OPTION_ARG_FILENAME, &tag, "Give it a name", "TAG"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "message", message);
    ws_json_set_string(body, "tag", tag);
    return ws_cli_print(
        cli, ws_cli_call_on(cli, "POST", cli->arguments[0], "/checkpoints", body, error), print_id);
}

static void
add_log_row(WsTable *table, json_object *checkpoint)
{
    g_auto(WsJsonReader) reader = ws_json_reader(checkpoint);
    g_autofree char *commit = ws_print_field(checkpoint, "commit");

    ws_table_take(table, g_strdup(ws_json_read_bool(&reader, "latest", FALSE) ? "*" : ""));
    ws_table_add(table, checkpoint, (const char *[]){"id", "parent", NULL});
    ws_table_take(table, ws_print_local_time(checkpoint, "time"));
    ws_table_take(table, *commit != '\0' ? g_strndup(commit, 12)
                                         : ws_print_field(checkpoint, "commit_state"));
    ws_table_add(table, checkpoint, (const char *[]){"tags", "message", NULL});

    g_autofree char *failure = ws_json_read_string(&reader, "commit_error");
    g_autofree char *id = ws_print_field(checkpoint, "id");
    g_autofree char *prefix = g_strdup_printf("warning: checkpoint %s has no commit: ", id);
    if (failure != NULL)
        ws_print_notice(prefix, failure);
}

static void
print_log(json_object *checkpoints)
{
    static const char *const heading[] = {"",       "id",   "parent",  "time",
                                          "commit", "tags", "message", NULL};
    WsTable *table = ws_table_new(G_N_ELEMENTS(heading) - 1);
    ws_table_add(table, NULL, heading);
    for (gsize i = 0; i < json_object_array_length(checkpoints); i++)
        add_log_row(table, json_object_array_get_idx(checkpoints, i));
    ws_table_print(table);
}

gboolean
ws_command_log(WsCli *cli, GError **error)
{
    gboolean waits = FALSE;
    const GOptionEntry options[] = {
        {"wait", 0, 0, G_OPTION_ARG_NONE, &waits, "Wait until no commit is pending", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error))
        return FALSE;
    const char *suffix = waits ? "/checkpoints?wait=true" : "/checkpoints";
    return ws_cli_print(cli, ws_cli_call_on(cli, "GET", cli->arguments[0], suffix, NULL, error),
                        print_log);
}

static void
print_changes(json_object *changes)
{
    for (gsize i = 0; i < json_object_array_length(changes); i++) {
        json_object *change = json_object_array_get_idx(changes, i);
        g_autofree char *kind = ws_print_field(change, "change");
        g_autofree char *path = ws_print_field(change, "path");
        gboolean needs_slash = json_object_get_boolean(json_object_object_get(change, "folder")) &&
                               !g_str_has_suffix(path, "/");
        printf("%-9s %s%s\n", kind, path, needs_slash ? "/" : "");
    }
}

gboolean
ws_command_diff(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 1, 3, WS_REST_PATHS, error))
        return FALSE;
    g_autoptr(GString) suffix = g_string_new("/diff");
    for (guint i = 1; cli->arguments[i] != NULL; i++) {
        g_autofree char *checkpoint = ws_anchor_checkpoint(cli->arguments[i]);
        ws_query_add(suffix, i == 1 ? "from" : "to", checkpoint);
    }
    for (GStrv path = cli->rest; *path != NULL; path++)
        ws_query_add(suffix, "path", *path);
    return ws_cli_print(cli,
                        ws_cli_call_on(cli, "GET", cli->arguments[0], suffix->str, NULL, error),
                        print_changes);
}

static void
print_rollback(json_object *rollback)
{
    g_autofree char *target = ws_print_field(rollback, "id");
    g_autofree char *left = ws_print_field(rollback, "left_behind");
    printf("Rolled back to checkpoint %s. The state before is checkpoint %s.\n", target, left);
}

gboolean
ws_command_rollback(WsCli *cli, GError **error)
{
    gboolean no_cache = FALSE;
    const GOptionEntry options[] = {
        {"no-cache", 0, 0, G_OPTION_ARG_NONE, &no_cache, "Build the disk from OSTree alone", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 2, 2, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = json_object_new_object();
    g_autofree char *checkpoint = ws_anchor_checkpoint(cli->arguments[1]);
    ws_json_set_string(body, "checkpoint", checkpoint);
    ws_json_set_bool(body, "no_cache", no_cache);
    return ws_cli_print(cli,
                        ws_cli_call_on(cli, "POST", cli->arguments[0], "/rollback", body, error),
                        print_rollback);
}
