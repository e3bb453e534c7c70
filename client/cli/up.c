/* workspace up and plan. The client reads the source, as the caller: the daemon never does. */
#include "client/cli/up.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/image-grants.h"
#include "client/cli/parcels.h"
#include "client/cli/plan.h"
#include "client/cli/print.h"
#include "common/text.h"
#include "devcontainer/discover.h"
#include "devcontainer/git-copy.h"
#include "devcontainer/order.h"
#include "devcontainer/source.h"

/* With neither SOURCE nor --image, the source is the current folder. */
static gboolean
choose_source(const WsCli *cli, const WsOrder *order, WsSource **out_source, GError **error)
{
    const char *spec = cli->arguments[0];
    if (spec == NULL && order->image != NULL)
        return order->ref == NULL || ws_fail_usage(error, "--ref needs a git URL as SOURCE");
    *out_source = ws_source_new(spec != NULL ? spec : ".", error);
    return *out_source != NULL;
}

static char *
choose_name(const WsUpFlags *flags, const WsSource *source)
{
    if (flags->name != NULL)
        return g_strdup(flags->name);
    if (source != NULL)
        return ws_name_derive(source->name);
    const char *image = flags->order->image;
    g_autofree char *last = g_path_get_basename(image);
    last[strcspn(last, ":@")] = '\0';
    return ws_name_derive(last);
}

static void
name_source(WsOrder *order, const WsSource *source)
{
    order->source = source != NULL ? g_strdup(source->origin) : NULL;
    order->folder_name = source != NULL ? g_strdup(source->name) : NULL;
}

static gboolean
is_still_there(const WsSource *source, const char *config)
{
    gboolean is_absolute = config != NULL && g_path_is_absolute(config);
    if (config == NULL || (source == NULL && !is_absolute))
        return FALSE;
    g_autofree char *path =
        is_absolute ? g_strdup(config) : g_build_filename(source->folder, config, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Fetches @source, which may be NULL, and puts its config in the order. @earlier is the config that
 * the workspace was made with, or NULL; it is never looked for in the current folder. */
static gboolean
read_config(WsCli *cli, WsSource *source, const WsUpFlags *flags, const char *earlier,
            GError **error)
{
    WsOrder *order = flags->order;
    if (source != NULL &&
        !ws_source_fetch(source, order->ref, ws_meter_progress(cli->meter), NULL, error))
        return FALSE;
    const char *config =
        flags->config == NULL && is_still_there(source, earlier) ? earlier : flags->config;
    g_autoptr(WsConfigFile) file = NULL;
    if (!ws_config_file_find(source != NULL ? source->folder : NULL, config, &file, error))
        return FALSE;
    order->config_path = file != NULL ? g_strdup(file->path) : NULL;
    order->config_text = file != NULL ? g_strdup(file->text) : NULL;
    return TRUE;
}

static gboolean
run_host_step(const GPtrArray *step, const char *folder, GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_take_stdout_fd(launcher, dup(STDERR_FILENO));
    g_subprocess_launcher_set_cwd(launcher, folder);
    g_autoptr(GPtrArray) processes = g_ptr_array_new_with_free_func(g_object_unref);
    gboolean has_passed = TRUE;
    for (guint i = 0; has_passed && i < step->len; i++) {
        const WsCommand *command = step->pdata[i];
        GSubprocess *process =
            g_subprocess_launcher_spawnv(launcher, (const char *const *)command->argv, error);
        if ((has_passed = process != NULL))
            g_ptr_array_add(processes, process);
    }
    for (guint i = 0; i < processes->len; i++)
        has_passed &= g_subprocess_wait_check(processes->pdata[i], NULL, has_passed ? error : NULL);
    return has_passed;
}

/* A broken config is found here, before anything is sent. */
static gboolean
plan_and_initialize(WsCli *cli, const WsOrder *order, const WsSource *source, GError **error)
{
    g_autoptr(WsPlan) plan = ws_plan_from_order(order, error);
    if (plan == NULL)
        return FALSE;
    if (plan->refusal != NULL)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "%s", plan->refusal);
    const GPtrArray *steps = plan->hooks[WS_HOOK_INITIALIZE];
    for (guint i = 0; i < steps->len; i++) {
        ws_progress_step(ws_meter_progress(cli->meter), "Running initializeCommand on this host");
        if (!run_host_step(steps->pdata[i], source != NULL ? source->folder : ".", error)) {
            g_prefix_error(error, "initializeCommand failed: ");
            return FALSE;
        }
    }
    return TRUE;
}

json_object *
ws_up_create(WsCli *cli, const char *name, const WsUpFlags *flags, WsSource *source,
             const GPtrArray *repos, GError **error)
{
    WsOrder *order = flags->order;
    name_source(order, source);
    if (!read_config(cli, source, flags, NULL, error) ||
        !plan_and_initialize(cli, order, source, error) || !ws_copies_check(order, error) ||
        !ws_repos_fetch(cli, repos, error))
        return NULL;
    g_autoptr(json_object) body = ws_order_to_json(order);
    ws_json_set_string(body, "name", name);
    ws_json_set_bool(body, "pull", flags->pull);
    if (!ws_image_grants_send(cli, order->image, flags->registries, body, error) ||
        !ws_upload_all(cli, source, order, repos, body, error))
        return NULL;
    return ws_cli_call(cli, "POST", "/v1/workspaces", body, error);
}

/* Each of a source's configs makes a workspace of its own. One outside it may have any path. */
static gboolean
check_same_config(const char *name, const char *asked, const char *present, GError **error)
{
    if (asked == NULL || present == NULL || g_path_is_absolute(asked) ||
        g_path_is_absolute(present) || g_str_equal(asked, present))
        return TRUE;
    return ws_fail(error, WS_ERROR_CONFLICT,
                   "%s exists, and --config differs from its %s; choose another --name", name,
                   present);
}

static json_object *
resume(WsCli *cli, const char *name, const WsUpFlags *flags, WsSource *source, json_object *status,
       GError **error)
{
    WsOrder *order = flags->order;
    g_auto(WsJsonReader) reader = ws_json_reader(status);
    g_autofree char *origin = ws_json_read_string(&reader, "source");
    g_autofree char *config = ws_json_read_string(&reader, "config");
    g_autofree char *failure = ws_json_read_string(&reader, "error");
    gboolean is_same = source != NULL && g_strcmp0(source->origin, origin) == 0;
    if (is_same && order->ref == NULL)
        order->ref = ws_json_read_string(&reader, "ref");
    /* `up --name N` alone, in any folder, just starts N. */
    if (is_same || cli->arguments[0] != NULL || flags->name == NULL)
        name_source(order, source);

    /* A sound workspace starts whatever has become of its config, and without the network. */
    gboolean is_sound = failure == NULL && ws_json_read_bool(&reader, "set_up", FALSE);
    gboolean needs_config = !is_sound || order->run_initialize || flags->config != NULL;
    gboolean can_read =
        is_same ? needs_config || !source->is_url : origin == NULL && source == NULL;
    /* Another user's workspace must not choose which of the caller's files is sent. */
    const char *earlier = strchr(name, '/') == NULL ? config : NULL;
    if (can_read && !read_config(cli, source, flags, earlier, needs_config ? error : NULL) &&
        needs_config)
        return NULL;
    if (is_sound && flags->config != NULL &&
        !check_same_config(name, order->config_path, config, error))
        return NULL;
    if (can_read && order->run_initialize && !plan_and_initialize(cli, order, source, error))
        return NULL;
    g_autoptr(json_object) body = ws_order_to_json(order);
    return ws_cli_call_on(cli, "POST", name, "/up", body, error);
}

gboolean
ws_command_up(WsCli *cli, GError **error)
{
    g_auto(WsUpFlags) flags = {0};
    g_autoptr(WsSource) source = NULL;
    if (!ws_up_flags_parse(cli, &flags, error) || !choose_source(cli, flags.order, &source, error))
        return FALSE;
    g_autoptr(GPtrArray) repos = ws_repos_new(flags.repos, flags.order, error);
    if (repos == NULL)
        return FALSE;
    g_autofree char *name = choose_name(&flags, source);
    if (!ws_image_name_for_daemon(cli, &flags.order->image, error))
        return FALSE;
    g_autoptr(GError) absence = NULL;
    g_autoptr(json_object) status = ws_cli_call_on(cli, "GET", name, "", NULL, &absence);
    if (status != NULL)
        return ws_cli_print(cli, resume(cli, name, &flags, source, status, error), ws_print_name);
    if (cli->client != NULL && g_error_matches(absence, WS_ERROR, WS_ERROR_NOT_FOUND))
        return ws_cli_print(cli, ws_up_create(cli, name, &flags, source, repos, error),
                            ws_print_name);
    g_propagate_error(error, g_steal_pointer(&absence));
    return FALSE;
}

static void
keep_warning(const WsProgressEvent *event, gpointer warnings)
{
    g_ptr_array_add(warnings, g_strdup(event->text));
}

/* Adds what only the files can tell. */
static gboolean
complete_plan(WsPlan *plan, const WsOrder *order, const WsSource *source, GError **error)
{
    WsProgress warner = {keep_warning, plan->warnings};
    g_autoptr(WsFiles) files =
        source != NULL ? ws_files_of_folder(source->folder, error) : ws_files_of_tar(-1);
    if (files == NULL || !ws_plan_apply_files(plan, files, error))
        return FALSE;
    if (source != NULL)
        ws_tar_edits_free(ws_git_plan_copy(source->folder, NULL, &warner));
    /* The mounts of a Compose file are not known before it has been read in a VM. */
    if (plan->compose == NULL)
        ws_order_warn_of_unused_copies(order, plan, &warner);
    /* initializeCommand may be what makes them. */
    return plan->hooks[WS_HOOK_INITIALIZE]->len > 0 || ws_copies_check(order, error);
}

gboolean
ws_command_plan(WsCli *cli, GError **error)
{
    g_auto(WsUpFlags) flags = {0};
    g_autoptr(WsSource) source = NULL;
    if (!ws_up_flags_parse(cli, &flags, error) || !choose_source(cli, flags.order, &source, error))
        return FALSE;
    if (source != NULL && source->is_url)
        return ws_fail(error, WS_ERROR_INVALID,
                       "`plan` uses no network; clone %s, and name the folder", source->origin);
    name_source(flags.order, source);
    g_autoptr(GPtrArray) repos = ws_repos_new(flags.repos, flags.order, error);
    if (repos == NULL || !read_config(cli, source, &flags, NULL, error))
        return FALSE;
    g_autoptr(WsPlan) plan = ws_plan_from_order(flags.order, error);
    if (plan == NULL || !complete_plan(plan, flags.order, source, error))
        return FALSE;
    if (cli->wants_json)
        return ws_cli_print(cli, ws_plan_describe(plan), NULL);
    ws_print_plan(plan);
    return TRUE;
}
