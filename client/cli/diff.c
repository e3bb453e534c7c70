/* workspace diff and audit */
#include <stdio.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/findings.h"
#include "client/cli/fold.h"
#include "client/cli/print.h"
#include "common/text.h"

static json_object *
call_on_span(WsCli *cli, GString *suffix, GError **error)
{
    for (guint i = 1; cli->arguments[i] != NULL; i++) {
        g_autofree char *checkpoint = ws_anchor_checkpoint(cli->arguments[i]);
        ws_query_add(suffix, i == 1 ? "from" : "to", checkpoint);
    }
    return ws_cli_call_on(cli, "GET", cli->arguments[0], suffix->str, NULL, error);
}

static void
print_patches(json_object *changes)
{
    gboolean is_terminal = isatty(STDOUT_FILENO);
    for (gsize i = 0; i < json_object_array_length(changes); i++) {
        g_auto(WsJsonReader) reader = ws_json_reader(json_object_array_get_idx(changes, i));
        g_autofree char *patch = ws_json_read_string(&reader, "patch");
        g_autofree char *safe =
            patch != NULL && is_terminal ? ws_text_escape_block(patch, -1) : NULL;
        fputs(safe != NULL ? safe : patch != NULL ? patch : "", stdout);
    }
}

gboolean
ws_command_diff(WsCli *cli, GError **error)
{
    gboolean wants_patch = FALSE;
    gboolean wants_all = FALSE;
    const GOptionEntry options[] = {
        {"patch", 'p', 0, G_OPTION_ARG_NONE, &wants_patch, "Print unified diffs", NULL},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &wants_all, "List big folders in full", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 3, WS_REST_PATHS, error))
        return FALSE;
    g_autoptr(GString) suffix = g_string_new(wants_patch ? "/diff?patch=true" : "/diff");
    for (GStrv path = cli->rest; *path != NULL; path++)
        ws_query_add(suffix, "path", *path);
    g_autoptr(json_object) changes = call_on_span(cli, suffix, error);
    if (changes == NULL || cli->wants_json || wants_patch || wants_all)
        return ws_cli_print(cli, g_steal_pointer(&changes),
                            wants_patch ? print_patches : ws_print_changes);
    gsize hidden = ws_print_changes_folded(changes, (const char *const *)cli->rest);
    if (hidden > 0 && fflush(stdout) == 0)
        fprintf(stderr, "%" G_GSIZE_FORMAT " changes are folded; name a folder, or add --all\n",
                hidden);
    return TRUE;
}

static void
print_findings(json_object *findings)
{
    g_autoptr(GString) out = g_string_new(NULL);
    ws_describe_findings(out, findings);
    fputs(out->str, stdout);
    if (out->len == 0)
        fputs("No rule matches. The audit is a heuristic; `workspace diff` shows all.\n", stderr);
}

gboolean
ws_command_audit(WsCli *cli, GError **error)
{
    gboolean wants_all = FALSE;
    const GOptionEntry options[] = {
        {"all", 'a', 0, G_OPTION_ARG_NONE, &wants_all, "List each file of a package too", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 3, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(GString) suffix = g_string_new(wants_all ? "/audit?all=true" : "/audit");
    json_object *findings = call_on_span(cli, suffix, error);
    if (findings != NULL && json_object_array_length(findings) > 0)
        cli->status = WS_EXIT_DENIED;
    return ws_cli_print(cli, findings, print_findings);
}
