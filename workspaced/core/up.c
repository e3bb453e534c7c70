/* ws_create() and ws_up() of operations.h. */
#include "common/error.h"
#include "common/places.h"

#include "devcontainer/order.h"
#include "snapshots/disk.h"
#include "workspaced/build/facts.h"
#include "workspaced/core/checkpoints.h"
#include "workspaced/core/hooks.h"
#include "workspaced/core/machine.h"
#include "workspaced/core/network.h"
#include "workspaced/core/operations.h"
#include "workspaced/core/orders.h"
#include "workspaced/core/parcels.h"
#include "workspaced/core/paths.h"
#include "workspaced/core/seal.h"
#include "workspaced/core/secrets.h"

static gboolean
apply_image(const WsTask *task, WsPlan *plan, const WsImage *image, GError **error)
{
    WsImageFacts facts = ws_image_facts(image);
    if (!ws_plan_apply_image(plan, &facts, error))
        return FALSE;
    for (guint i = 0; i < plan->warnings->len; i++)
        ws_progress_warn(task->progress, plan->warnings->pdata[i]);
    return TRUE;
}

static gboolean
fetch_image(WsTurn *turn, gboolean pull, GError **error)
{
    WsRecord *record = turn->record;
    g_autofree char *guest = ws_installed_path(WS_INSTALLED_GUEST);
    g_autofree char *built_in = g_strconcat("oci:", guest, "/base", NULL);
    const char *name = record->plan->image;
    gboolean is_built_in =
        g_str_equal(name, WS_BUILTIN_IMAGE) || g_str_equal(name, WS_BUILTIN_IMAGE ":latest");
    WsImageRequest request = {is_built_in ? built_in : name, turn->core->scratch_folder, pull};
    record->image = ws_image_get(turn->core->store, &request, turn->task->progress,
                                 turn->task->cancellable, error);
    return record->image != NULL && apply_image(turn->task, record->plan, record->image, error);
}

/* A workspaceFolder that neither the source nor the image has can only be meant as the source. */
static gboolean
choose_source_alias(WsTurn *turn, GError **error)
{
    WsRecord *record = turn->record;
    const WsPlan *plan = record->plan;
    if (ws_path_is_within(plan->workspace_folder, plan->source_target) ||
        ws_path_is_within(plan->source_target, plan->workspace_folder))
        return TRUE;
    WsPathMap map = ws_path_map(record);
    g_autoptr(WsTree) tree = ws_tree_open(turn->core->store, record->image->commit, error);
    g_autofree char *place =
        tree == NULL ? NULL : ws_path_to_disk(&map, tree, plan->workspace_folder, TRUE, error);
    if (place == NULL)
        return FALSE;
    g_autoptr(WsEntry) entry = ws_tree_lookup(tree, place, NULL);
    if (entry == NULL)
        record->source_alias = g_strdup(plan->workspace_folder);
    return TRUE;
}

static char *
ensure_base_layer(WsTurn *turn, GError **error)
{
    const WsTask *task = turn->task;
    WsCore *core = turn->core;
    const char *commit = turn->record->image->commit;
    guint64 size = turn->record->order->disk;
    char *id = NULL;
    if (!ws_layer_find_image(core->catalog, commit, size, &id, error) || id != NULL)
        return id;

    /* Whoever was ahead in the queue may have been building the same disk. */
    g_autoptr(WsTicket) ticket =
        ws_queue_enter(&core->disk_builds, WS_PLACE_FIRM, task->cancellable, error);
    if (ticket == NULL || !ws_layer_find_image(core->catalog, commit, size, &id, error) ||
        id != NULL)
        return id;
    g_autoptr(WsLayerFile) file = ws_layer_file_new();
    file->is_kept = ws_disk_build(core->store, commit, NULL, size, file->path, task->progress,
                                  task->cancellable, error) &&
                    ws_layer_add_image(core->catalog, file->id, commit, size, error);
    return file->is_kept ? g_strdup(file->id) : NULL;
}

/* Until the record that names them is saved, the image and its layer could be taken for unused. */
static gboolean
make_disk(WsTurn *turn, gboolean pull, GError **error)
{
    g_autoptr(WsHold) hold = ws_hold_take(&turn->core->holds, turn->task->cancellable, error);
    if (hold == NULL || !fetch_image(turn, pull, error) || !choose_source_alias(turn, error))
        return FALSE;
    g_autofree char *base = ensure_base_layer(turn, error);
    return base != NULL && ws_seal_push_layer(turn, base, error);
}

static gboolean
copy_source(WsTurn *turn, int source_fd, GError **error)
{
    const WsPlan *plan = turn->record->plan;
    ws_progress_step(turn->task->progress, "Copying the source to %s", plan->source_target);
    WsSessionSpec spec = {
        .kind = WS_SESSION_UNPACK,
        .argv = (char *[]){plan->source_target, ".", NULL},
        .user = plan->remote_user,
        .folder = "/",
    };
    g_autoptr(GString) said = g_string_new(NULL);
    WsExit ending = {0};
    return ws_call_run(turn->workspace->machine->guest, &spec, source_fd, ws_call_keep_tail, said,
                       &ending, turn->task->cancellable, error) &&
           (ending.status == 0 ||
            ws_fail(error, WS_ERROR_FAILED, "cannot copy the source: %s", g_strchomp(said->str)));
}

/* With no lifecycle command, the state before them is also the state after. */
static gboolean
checkpoint_base(WsTurn *turn, GError **error)
{
    gboolean is_set_up = !ws_hooks_exist(turn->record->plan);
    turn->record->lifecycle.next_hook = is_set_up ? WS_HOOK_COUNT : WS_HOOK_ON_CREATE;
    const char *tags[] = {WS_TAG_BASE, is_set_up ? WS_TAG_CREATED : NULL, NULL};
    return ws_seal_checkpoint(turn, &(WsLabel){WS_CAUSE_SET_UP, "The image and the source", NULL},
                              tags, error);
}

static gboolean
finish_set_up(WsTurn *turn, GError **error)
{
    WsLifecycle *lifecycle = &turn->record->lifecycle;
    lifecycle->next_hook = MIN(lifecycle->next_hook, WS_HOOK_POST_ATTACH);
    if (!ws_hooks_run(turn, WS_HOOK_POST_ATTACH, error))
        return FALSE;
    return ws_turn_apply(turn, WS_EVENT_HOOKS_PASSED, error) &&
           (lifecycle->is_set_up ||
            ws_seal_checkpoint(turn,
                               &(WsLabel){WS_CAUSE_SET_UP, "After the lifecycle commands", NULL},
                               (const char *[]){WS_TAG_CREATED, NULL}, error));
}

static gboolean
prepare_runtime(const WsTask *task, GError **error)
{
    WsRuntime *runtime = task->core->runtime;
    WsCapabilities capabilities;
    return runtime->prepare(runtime, &capabilities, task->progress, task->cancellable, error);
}

static WsTurn *
reserve(const WsTask *task, const char *name, const WsOrder *order, GError **error)
{
    g_autoptr(WsRecord) record = ws_record_new(name);
    if (!ws_name_check(name, error) || (record->order = ws_order_complete(order, error)) == NULL ||
        (record->plan = ws_plan_from_order(order, error)) == NULL)
        return NULL;
    return ws_turn_begin_new(task, g_steal_pointer(&record), error);
}

gboolean
ws_create(const WsTask *task, const char *name, const WsCreation *creation, GError **error)
{
    if (!ws_parcels_check(creation->order, creation->parcel_fds, error))
        return FALSE;
    g_autoptr(WsTurn) turn = reserve(task, name, creation->order, error);
    if (turn == NULL)
        return FALSE;
    if (!ws_network_store_order(task->core, turn->record->id, creation->order, error) ||
        !prepare_runtime(task, error) || !make_disk(turn, creation->pull, error) ||
        !ws_machine_boot(turn, error) ||
        (creation->source_fd >= 0 && !copy_source(turn, creation->source_fd, error)) ||
        !ws_parcels_unpack(turn, creation->parcel_fds, error) || !checkpoint_base(turn, error)) {
        ws_turn_destroy(turn, NULL);
        return FALSE;
    }
    ws_workspace_set_open_guest(turn->workspace, turn->workspace->machine->guest);
    return finish_set_up(turn, error);
}

/* Takes the commands and the environment of a config that has been mended. */
static gboolean
replan(WsTurn *turn, const WsOrder *order, GError **error)
{
    WsRecord *record = turn->record;
    g_free(record->order->config_path);
    g_free(record->order->config_text);
    record->order->config_path = g_strdup(order->config_path);
    record->order->config_text = g_strdup(order->config_text);
    g_autoptr(WsPlan) plan = ws_plan_from_order(record->order, error);
    if (plan == NULL || !apply_image(turn->task, plan, record->image, error))
        return FALSE;
    if (!ws_plans_share_frame(plan, record->plan))
        return ws_fail(error, WS_ERROR_CONFLICT,
                       "the config now has another image, user or folder than %s was made with; "
                       "run `workspace delete %s` first",
                       record->name, record->name);
    ws_plan_free(record->plan);
    record->plan = g_steal_pointer(&plan);
    return TRUE;
}

static gboolean
consider_config(WsTurn *turn, const WsOrder *order, GError **error)
{
    const WsRecord *record = turn->record;
    if (order->config_text == NULL ||
        g_strcmp0(order->config_text, record->order->config_text) == 0)
        return TRUE;
    if (record->failure != NULL || !record->lifecycle.is_set_up)
        return replan(turn, order, error);
    ws_progress_warn(turn->task->progress,
                     "the config differs from the one that the workspace was made with, which it "
                     "keeps; to use the new one, delete the workspace or choose another --name");
    return TRUE;
}

/* Rules and grants have commands of their own, and `up` does not undo what those have revoked. */
static gboolean
check_granted(WsTurn *turn, const WsOrder *order, GError **error)
{
    const char *name = turn->record->name;
    g_auto(GStrv) asked =
        ws_network_check_rules(turn->core, (const char *const *)order->egress, error);
    g_autoptr(GPtrArray) rules =
        asked == NULL ? NULL : ws_network_load_rules(turn->core->catalog, turn->record->id, error);
    g_autoptr(GPtrArray) secrets =
        rules == NULL ? NULL
                      : ws_secrets_list_granted(turn->core->catalog, turn->record->id, error);
    if (secrets == NULL)
        return FALSE;
    for (GStrv rule = asked; *rule != NULL; rule++) {
        if (!g_strv_contains((const char *const *)rules->pdata, *rule))
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "%s exists, and --egress differs from its rules; run `workspace egress "
                           "allow %s '%s'`",
                           name, name, *rule);
    }
    for (GStrv secret = order->secrets; secret != NULL && *secret != NULL; secret++) {
        if (!g_strv_contains((const char *const *)secrets->pdata, *secret))
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "%s exists, and --secret differs from its grants; run `workspace secret "
                           "grant %s %s`",
                           name, name, *secret);
    }
    return TRUE;
}

gboolean
ws_up(const WsTask *task, const char *name, const WsOrder *order, GError **error)
{
    g_autoptr(WsTurn) turn = ws_turn_begin(task, name, WS_PLACE_YIELDING, error);
    return turn != NULL && ws_order_check_agrees(order, turn->record, error) &&
           check_granted(turn, order, error) && consider_config(turn, order, error) &&
           prepare_runtime(task, error) &&
           (turn->workspace->machine != NULL || ws_machine_boot(turn, error)) &&
           (turn->record->lifecycle.is_set_up ||
            ws_turn_apply(turn, WS_EVENT_SET_UP_RESUMED, error)) &&
           finish_set_up(turn, error);
}
