/* workspace checkpoint and log */
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/graph.h"
#include "client/cli/print.h"

#define COLUMNS 7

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
    gboolean has_ram = FALSE;
    const GOptionEntry options[] = {
        {"message", 'm', 0, G_OPTION_ARG_FILENAME, &message, "Say what this state is", "TEXT"},
        {"tag", 0, 0, G_OPTION_ARG_FILENAME, &tag, "Give it a name", "TAG"},
        {"with-ram", 0, 0, G_OPTION_ARG_NONE, &has_ram,
         "Save the memory too, so that its forks resume the processes", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = json_object_new_object();
    ws_json_set_string(body, "message", message);
    ws_json_set_string(body, "tag", tag);
    if (has_ram)
        ws_json_set_bool(body, "with_ram", TRUE);
    return ws_cli_print(
        cli, ws_cli_call_on(cli, "POST", cli->arguments[0], "/checkpoints", body, error), print_id);
}

static gint64
number_of(json_object *checkpoint, const char *key)
{
    return json_object_get_int64(json_object_object_get(checkpoint, key));
}

static gboolean
is(json_object *checkpoint, const char *key)
{
    return json_object_get_boolean(json_object_object_get(checkpoint, key));
}

static char
mark_of(json_object *checkpoint)
{
    if (is(checkpoint, "latest"))
        return '*';
    return is(checkpoint, "poisoned") ? 'x' : 'o';
}

/* Takes @graph. */
static void
add_checkpoint(WsTable *table, char *graph, json_object *checkpoint)
{
    g_auto(WsJsonReader) reader = ws_json_reader(checkpoint);
    g_autofree char *commit = ws_print_field(checkpoint, "commit");
    g_autofree char *label = ws_print_label(checkpoint);
    ws_table_take(table, graph);
    ws_table_add(table, checkpoint, (const char *[]){"id", "parent", NULL});
    ws_table_take(table, ws_print_local_time(checkpoint, "time"));
    ws_table_take(table, *commit != '\0' ? g_strndup(commit, 12)
                                         : ws_print_field(checkpoint, "commit_state"));
    ws_table_add(table, checkpoint, (const char *[]){"tags", NULL});
    ws_table_take(table, g_strconcat(is(checkpoint, "poisoned") ? "[poisoned] " : "",
                                     is(checkpoint, "with_ram") ? "[with RAM] " : "", label, NULL));

    g_autofree char *failure = ws_json_read_string(&reader, "commit_error");
    g_autofree char *prefix = g_strdup_printf(
        "warning: checkpoint %" G_GINT64_FORMAT " has no commit: ", number_of(checkpoint, "id"));
    if (failure != NULL)
        ws_print_notice(prefix, failure);
}

/* Takes both. */
static void
add_note(WsTable *table, char *graph, char *text)
{
    ws_table_take(table, graph);
    for (int i = 2; i < COLUMNS; i++)
        ws_table_take(table, g_strdup(""));
    ws_table_take(table, text);
}

static WsTable *
start_table(void)
{
    WsTable *table = ws_table_new(COLUMNS);
    ws_table_add(table, NULL,
                 (const char *[]){"", "id", "parent", "time", "commit", "tags", "message", NULL});
    return table;
}

static void
add_forks(WsTable *table, WsGraph *graph, json_object *checkpoint)
{
    g_autofree char *forks = ws_print_field(checkpoint, "forks");
    g_autofree char *origin = ws_print_field(checkpoint, "forked_from");
    if (*forks != '\0')
        add_note(table, ws_graph_draw_branch(graph, 0), g_strconcat("forked as ", forks, NULL));
    if (*origin != '\0')
        add_note(table, ws_graph_draw_lanes(graph),
                 g_strconcat("up to here, the history of ", origin, NULL));
}

/* Each checkpoint's children, by its number. The one that keeps its lane comes last: that is the
 * one from which the present descends, or else the newest. */
static GHashTable *
list_children(json_object *checkpoints)
{
    GHashTable *children =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_array_unref);
    gint64 on_the_way = 0;
    for (gsize i = json_object_array_length(checkpoints); i-- > 0;) {
        json_object *each = json_object_array_get_idx(checkpoints, i);
        gint64 id = number_of(each, "id");
        gint64 parent = number_of(each, "parent");
        GArray *siblings = g_hash_table_lookup(children, &parent);
        if (siblings == NULL)
            g_hash_table_insert(children, g_memdup2(&parent, sizeof parent),
                                siblings = g_array_new(FALSE, FALSE, sizeof(gint64)));
        gboolean leads_here = is(each, "latest") || id == on_the_way;
        g_array_insert_val(siblings, leads_here ? siblings->len : 0, id);
        on_the_way = leads_here ? parent : on_the_way;
    }
    return children;
}

static void
print_tree(json_object *checkpoints)
{
    WsTable *table = start_table();
    g_autoptr(WsGraph) graph = ws_graph_new();
    g_autoptr(GHashTable) all_children = list_children(checkpoints);
    for (gsize i = 0; i < json_object_array_length(checkpoints); i++) {
        json_object *each = json_object_array_get_idx(checkpoints, i);
        gint64 id = number_of(each, "id");
        const GArray *children = g_hash_table_lookup(all_children, &id);
        guint count = children != NULL ? children->len : 0;
        /* What has come since the present state branches off it. */
        guint branches = count - (count > 0 && !is(each, "latest"));
        add_checkpoint(table, ws_graph_draw_node(graph, id, mark_of(each)), each);
        add_forks(table, graph, each);
        for (guint j = 0; j < branches; j++)
            add_note(table, ws_graph_draw_branch(graph, g_array_index(children, gint64, j)),
                     g_strdup(""));
        ws_graph_continue(graph, branches < count ? g_array_index(children, gint64, branches) : 0);
    }
    ws_table_print(table);
}

static void
print_matches(json_object *checkpoints)
{
    WsTable *table = start_table();
    for (gsize i = 0; i < json_object_array_length(checkpoints); i++) {
        json_object *each = json_object_array_get_idx(checkpoints, i);
        json_object *changes = json_object_object_get(each, "changes");
        gsize count = changes != NULL ? json_object_array_length(changes) : 0;
        add_checkpoint(table, g_strnfill(1, mark_of(each)), each);
        for (gsize j = 0; j < count; j++) {
            g_autofree char *kind = ws_print_field(json_object_array_get_idx(changes, j), "change");
            g_autofree char *path = ws_print_field(json_object_array_get_idx(changes, j), "path");
            add_note(table, g_strdup(""), g_strdup_printf("  %s %s", kind, path));
        }
        gint64 more = number_of(each, "change_count") - (gint64)count;
        if (more > 0)
            add_note(table, g_strdup(""), g_strdup_printf("  and %" G_GINT64_FORMAT " more", more));
    }
    ws_table_print(table);
}

gboolean
ws_command_log(WsCli *cli, GError **error)
{
    gboolean waits = FALSE;
    g_autofree char *text = NULL;
    const GOptionEntry options[] = {
        {"contains", 0, 0, G_OPTION_ARG_FILENAME, &text,
         "Only those that added or removed this text", "TEXT"},
        {"wait", 0, 0, G_OPTION_ARG_NONE, &waits, "Wait until no commit is pending", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_PATHS, error))
        return FALSE;
    g_autoptr(GString) suffix = g_string_new(waits ? "/checkpoints?wait=true" : "/checkpoints");
    if (text != NULL)
        ws_query_add(suffix, "contains", text);
    for (GStrv path = cli->rest; *path != NULL; path++)
        ws_query_add(suffix, "path", *path);
    return ws_cli_print(cli,
                        ws_cli_call_on(cli, "GET", cli->arguments[0], suffix->str, NULL, error),
                        text != NULL || *cli->rest != NULL ? print_matches : print_tree);
}
