/* workspace events */
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/units.h"

static void
print_event(json_object *event)
{
    g_autofree char *time = ws_print_local_time(event, "time");
    g_autofree char *type = ws_print_field(event, "type");
    g_autofree char *message = ws_print_field(event, "message");
    printf("%s  %-10s  %s\n", time, type, message);
}

static void
print_events(json_object *events)
{
    for (gsize i = 0; i < json_object_array_length(events); i++)
        print_event(json_object_array_get_idx(events, i));
}

/* Ends only with a failure, or when nobody reads any more. */
static gboolean
follow(WsCli *cli, const char *first, const char *later, GError **error)
{
    for (g_autofree char *last = NULL; fflush(stdout) == 0;) {
        g_autoptr(GString) suffix = g_string_new(last == NULL ? first : later);
        ws_query_add(suffix, "wait", "true");
        if (last != NULL)
            ws_query_add(suffix, "after", last);
        g_autoptr(json_object) events =
            ws_cli_call_on(cli, "GET", cli->arguments[0], suffix->str, NULL, error);
        if (events == NULL)
            return FALSE;
        for (gsize i = 0; i < json_object_array_length(events); i++) {
            json_object *event = json_object_array_get_idx(events, i);
            g_autofree char *line = ws_json_format(event, FALSE);
            if (cli->wants_json)
                puts(line);
            else
                print_event(event);
            g_free(last);
            last = ws_print_field(event, "id");
        }
    }
    return TRUE;
}

gboolean
ws_command_events(WsCli *cli, GError **error)
{
    g_autofree char *since = NULL;
    g_auto(GStrv) types = NULL;
    gboolean follows = FALSE;
    const GOptionEntry options[] = {
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &since, "From this time or checkpoint on",
         "TIME|CP"},
        {"type", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &types,
         "Only command, ssh, egress, secret, checkpoint, history, state or job", "TYPE"},
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &follows,
         "Go on as they come; JSON is then an object on each line", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(GString) suffix = g_string_new("/events");
    for (GStrv type = types; type != NULL && *type != NULL; type++)
        ws_query_add(suffix, "type", *type);
    g_autofree char *without_start = g_strdup(suffix->str);
    g_autofree char *start = since != NULL ? ws_anchor_checkpoint(since) : NULL;
    if (start != NULL)
        ws_query_add(suffix, "since", start);
    return follows
               ? follow(cli, suffix->str, without_start, error)
               : ws_cli_print(
                     cli, ws_cli_call_on(cli, "GET", cli->arguments[0], suffix->str, NULL, error),
                     print_events);
}
