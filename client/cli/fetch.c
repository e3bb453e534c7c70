/* workspace fetch */
#include <string.h>

#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "devcontainer/git-fetch.h"

#define SHORT_ID 12

static json_object *
describe(const GPtrArray *refs)
{
    json_object *array = json_object_new_array();
    for (guint i = 0; i < refs->len; i++) {
        const WsFetchedRef *ref = refs->pdata[i];
        json_object *object = json_object_new_object();
        ws_json_set_string(object, "branch", ref->branch);
        ws_json_set_string(object, "ref", ref->ref);
        ws_json_set_string(object, "commit", ref->commit);
        ws_json_set_string(object, "previous", ref->previous);
        json_object_array_add(array, object);
    }
    return array;
}

/* Their names have been checked, and are safe to print. */
static void
print_refs(const GPtrArray *refs)
{
    WsTable *table = ws_table_new(3);
    for (guint i = 0; i < refs->len; i++) {
        const WsFetchedRef *ref = refs->pdata[i];
        ws_table_take(table, g_strdup(ref->ref + strlen("refs/remotes/")));
        ws_table_take(table, g_strndup(ref->commit, SHORT_ID));
        ws_table_take(table, ref->previous == NULL ? g_strdup("new")
                             : g_str_equal(ref->previous, ref->commit)
                                 ? g_strdup("unchanged")
                                 : g_strdup_printf("was %.*s", SHORT_ID, ref->previous));
    }
    ws_table_print(table);
}

static gboolean
download(WsCli *cli, const WsGitTarget *target, const char *repo, WsDownload *out_download,
         GError **error)
{
    g_autoptr(GString) suffix = g_string_new("/git");
    if (repo != NULL)
        ws_query_add(suffix, "repo", repo);
    for (GStrv pack = target->packs; *pack != NULL; pack++)
        ws_query_add(suffix, "have", *pack);
    g_autofree char *path = ws_cli_workspace_path(cli->arguments[0], suffix->str, error);
    if (path == NULL || ws_cli_connect(cli, error) == NULL)
        return FALSE;
    ws_progress_step(ws_meter_progress(cli->meter), "Reading the repository of %s",
                     cli->arguments[0]);
    return ws_client_download(cli->client, path, out_download, error) &&
           (out_download->bytes != NULL ||
            ws_fail(error, WS_ERROR_CORRUPT, "the daemon sent no repository"));
}

gboolean
ws_command_fetch(WsCli *cli, GError **error)
{
    g_autofree char *repo = NULL;
    const GOptionEntry options[] = {
        {"repo", 0, 0, G_OPTION_ARG_FILENAME, &repo,
         "Not the source's repository, but that of a --repo or a folder", "NAME|PATH"},
        {0},
    };
    if (!ws_cli_parse(cli, options, 1, 2, WS_REST_NONE, error))
        return FALSE;
    const char *branch = cli->arguments[1];
    if (branch != NULL && g_str_has_prefix(branch, "refs/heads/"))
        branch += strlen("refs/heads/");
    g_autoptr(WsGitTarget) target = ws_git_target_find(error);
    g_auto(WsDownload) files = {0};
    if (target == NULL || !download(cli, target, repo, &files, error))
        return FALSE;
    g_autoptr(GPtrArray) refs = ws_git_fetch(target, files.bytes, cli->arguments[0], branch,
                                             ws_meter_progress(cli->meter), error);
    ws_meter_end_line(cli->meter);
    if (refs != NULL && cli->wants_json)
        return ws_cli_print(cli, describe(refs), NULL);
    if (refs != NULL)
        print_refs(refs);
    return refs != NULL;
}
