/* workspace rollback, revert and restore */
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/fold.h"
#include "client/cli/print.h"

/* What is not asked for is left out, so that an older daemon refuses only what it cannot do. */
static json_object *
start_body(const WsCli *cli, GStrv kept, gboolean is_forced)
{
    json_object *body = json_object_new_object();
    g_autofree char *checkpoint = ws_anchor_checkpoint(cli->arguments[1]);
    ws_json_set_string(body, "checkpoint", checkpoint);
    if (kept != NULL)
        ws_json_set_strv(body, "keep", (const char *const *)kept);
    if (is_forced)
        ws_json_set_bool(body, "force", TRUE);
    return body;
}

static void
print_list(json_object *object, const char *key, const char *title)
{
    g_autofree char *items = ws_print_field(object, key);
    printf("%s: %s\n", title, *items != '\0' ? items : "none");
}

static void
print_rollback(json_object *rollback)
{
    g_autofree char *target = ws_print_field(rollback, "id");
    g_autofree char *left = ws_print_field(rollback, "left_behind");
    g_autofree char *latest = ws_print_field(rollback, "latest");
    printf("Rolled back to checkpoint %s. The state before is checkpoint %s.\n", target, left);
    if (*latest != '\0' && !g_str_equal(latest, target))
        printf("With what was kept, it is checkpoint %s.\n", latest);
    if (json_object_object_get(rollback, "poisoned") == NULL)
        return;
    print_list(rollback, "poisoned", "Marked as poisoned");
    print_list(rollback, "forks", "Other workspaces that descend from those");
    print_list(rollback, "hosts", "Hosts contacted since");
    print_list(rollback, "blocked", "Hosts denied since");
    print_list(rollback, "secrets", "Secrets used since");
}

gboolean
ws_command_rollback(WsCli *cli, GError **error)
{
    gboolean no_cache = FALSE;
    gboolean is_poisoned = FALSE;
    gboolean is_forced = FALSE;
    g_auto(GStrv) kept = NULL;
    const GOptionEntry options[] = {
        {"poisoned", 0, 0, G_OPTION_ARG_NONE, &is_poisoned,
         "Mark what is left behind, and say what it reached; implies --no-cache", NULL},
        {"keep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &kept, "Carry this over as it is now", "PATH"},
        {"no-cache", 0, 0, G_OPTION_ARG_NONE, &no_cache, "Build the disk from OSTree alone", NULL},
        WS_FORCE_OPTION(&is_forced),
        {0},
    };
    if (!ws_cli_parse(cli, options, 2, 2, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = start_body(cli, kept, is_forced);
    ws_json_set_bool(body, "no_cache", no_cache);
    if (is_poisoned)
        ws_json_set_bool(body, "poisoned", TRUE);
    return ws_cli_print(cli,
                        ws_cli_call_on(cli, "POST", cli->arguments[0], "/rollback", body, error),
                        print_rollback);
}

static void
print_outcome(json_object *result)
{
    json_object *changes = json_object_object_get(result, "changes");
    g_autofree char *id = ws_print_field(result, "id");
    ws_print_changes_folded(changes, NULL);
    if (*id != '\0')
        printf("The result is checkpoint %s.\n", id);
    else if (json_object_array_length(changes) == 0)
        puts("There is nothing to change.");
    else
        puts("Nothing was changed: this was a dry run.");
}

static void
print_conflicts(json_object *result)
{
    json_object *conflicts = json_object_object_get(result, "conflicts");
    for (gsize i = 0; i < json_object_array_length(conflicts); i++) {
        g_autofree char *path = ws_print_value(json_object_array_get_idx(conflicts, i));
        printf("conflict  %s\n", path);
    }
}

gboolean
ws_command_revert(WsCli *cli, GError **error)
{
    gboolean is_dry_run = FALSE;
    g_auto(GStrv) kept = NULL;
    const GOptionEntry options[] = {
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &is_dry_run, "Only list what it would change", NULL},
        {"keep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &kept, "Leave this as it is now", "PATH"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 2, 2, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = start_body(cli, kept, FALSE);
    ws_json_set_bool(body, "dry_run", is_dry_run);
    json_object *result = ws_cli_call_on(cli, "POST", cli->arguments[0], "/revert", body, error);
    if (result == NULL ||
        json_object_array_length(json_object_object_get(result, "conflicts")) == 0)
        return ws_cli_print(cli, result, print_outcome);
    cli->status = WS_EXIT_FAILED;
    ws_print_notice("workspace: ",
                    "later work conflicts with the revert, so nothing was changed. Leave those "
                    "paths out with --keep, or bring them back first with `workspace restore`");
    return ws_cli_print(cli, result, print_conflicts);
}

gboolean
ws_command_restore(WsCli *cli, GError **error)
{
    gboolean is_forced = FALSE;
    const GOptionEntry options[] = {WS_FORCE_OPTION(&is_forced), {0}};
    if (!ws_cli_parse(cli, options, 3, G_MAXUINT, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = start_body(cli, NULL, is_forced);
    ws_json_set_strv(body, "paths", (const char *const *)cli->arguments + 2);
    return ws_cli_print(cli,
                        ws_cli_call_on(cli, "POST", cli->arguments[0], "/restore", body, error),
                        print_outcome);
}
