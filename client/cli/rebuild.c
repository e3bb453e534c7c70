/* workspace rebuild */
#include <stdio.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/image-grants.h"
#include "client/cli/print.h"
#include "common/text.h"

static void
print_review(json_object *review, FILE *stream)
{
    g_auto(WsJsonReader) reader = ws_json_reader(review);
    g_autofree char *patch = ws_json_read_string(&reader, "patch");
    g_autofree char *safe = ws_text_escape_block(patch != NULL ? patch : "", -1);
    fputs(*safe != '\0' ? "The config has been changed in the workspace:\n"
                        : "The config is unchanged.\n",
          stream);
    fputs(safe, stream);
}

static void
print_dry_run(json_object *review)
{
    print_review(review, stdout);
    json_object *warnings = json_object_object_get(review, "warnings");
    for (gsize i = 0; i < json_object_array_length(warnings); i++) {
        g_autofree char *warning = ws_print_value(json_object_array_get_idx(warnings, i));
        printf("warning: %s\n", warning);
    }
}

static void
print_rebuild(json_object *rebuild)
{
    g_autofree char *id = ws_print_field(rebuild, "id");
    g_autofree char *left = ws_print_field(rebuild, "left_behind");
    printf("Rebuilt as checkpoint %s. The state before is checkpoint %s.\n", id, left);
}

/* The daemon refuses a config that differs from the one that was shown. */
static gboolean
approve(json_object *review, gboolean is_sure, json_object *body, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(review);
    g_autofree char *digest = ws_json_read_string(&reader, "review");
    ws_json_set_string(body, "review", digest);
    ws_json_set_bool(body, "dry_run", FALSE);
    if (!ws_json_read_bool(&reader, "changed", TRUE))
        return TRUE;
    print_review(review, stderr);
    return is_sure || !isatty(STDIN_FILENO) || ws_ask("Rebuild with it?") ||
           ws_fail(error, WS_ERROR_CANCELLED, "nothing was rebuilt");
}

gboolean
ws_command_rebuild(WsCli *cli, GError **error)
{
    gboolean is_sure = FALSE;
    gboolean is_dry_run = FALSE;
    gboolean pull = FALSE;
    gboolean no_cache = FALSE;
    g_autofree char *config = NULL;
    g_autofree char *image = NULL;
    g_auto(GStrv) registries = NULL;
    const GOptionEntry options[] = {
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &is_sure, "Do not ask about a changed config", NULL},
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &is_dry_run, "Only show what has changed", NULL},
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &config, "Another config in the workspace's source",
         "FILE"},
        {"image", 0, 0, G_OPTION_ARG_FILENAME, &image, "An image in the place of the config's",
         "REF"},
        {"pull", 0, 0, G_OPTION_ARG_NONE, &pull, "Ask registries for newer images and Features",
         NULL},
        WS_REGISTRY_LOGIN_OPTION(&registries),
        {"no-cache", 0, 0, G_OPTION_ARG_NONE, &no_cache, "Build even what has been built", NULL},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 1, WS_REST_NONE, error))
        return FALSE;
    g_autoptr(json_object) body = json_object_new_object();
    g_autofree char *anchored = ws_anchor_image(image);
    if (!ws_image_name_for_daemon(cli, &anchored, error))
        return FALSE;
    ws_json_set_string(body, "config", config);
    ws_json_set_string(body, "image", anchored);
    ws_json_set_bool(body, "pull", pull);
    ws_json_set_bool(body, "no_cache", no_cache);
    ws_json_set_bool(body, "dry_run", TRUE);
    const char *name = cli->arguments[0];
    g_autoptr(json_object) review = ws_cli_call_on(cli, "POST", name, "/rebuild", body, error);
    if (review == NULL || is_dry_run)
        return ws_cli_print(cli, g_steal_pointer(&review), print_dry_run);
    return approve(review, is_sure, body, error) &&
           ws_image_grants_send(cli, anchored, registries, body, error) &&
           ws_cli_print(cli, ws_cli_call_on(cli, "POST", name, "/rebuild", body, error),
                        print_rebuild);
}
