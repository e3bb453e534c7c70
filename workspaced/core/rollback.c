/* ws_history_rollback() of history.h. */
#include "common/files.h"
#include "snapshots/disk.h"
#include "workspaced/core/commits.h"
#include "workspaced/core/history.h"
#include "workspaced/core/machine.h"
#include "workspaced/core/operations.h"
#include "workspaced/core/seal.h"

/* What the new disk is made of. All of it is ready before anything is given up. */
typedef struct {
    WsCheckpoint *target;
    char *commit; /* these two only for a disk that is built afresh */
    WsLayerFile *base;
    WsLayerFile *top;
} Destination;

static void
destination_clear(Destination *destination)
{
    g_clear_pointer(&destination->target, ws_checkpoint_free);
    g_free(destination->commit);
    g_clear_pointer(&destination->base, ws_layer_file_free);
    g_clear_pointer(&destination->top, ws_layer_file_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_clear)

static WsCheckpoint *
find_target(WsCatalog *catalog, const WsRecord *record, const char *name, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autoptr(GPtrArray) all = ws_checkpoint_list(catalog, record->id, error);
    const WsCheckpoint *target =
        all == NULL ? NULL : ws_checkpoints_resolve(all, name, record->head, now, error);
    guint index = 0;
    return target != NULL && g_ptr_array_find(all, target, &index)
               ? g_ptr_array_steal_index(all, index)
               : NULL;
}

static gboolean
prepare(WsTurn *turn, const char *name, gboolean no_cache, Destination *destination, GError **error)
{
    const WsTask *task = turn->task;
    guint64 size = turn->record->order->disk;
    if ((destination->target = find_target(turn->core->catalog, turn->record, name, error)) ==
            NULL ||
        (destination->top = ws_layer_file_create(size, error)) == NULL)
        return FALSE;
    if (!no_cache)
        return TRUE;
    destination->base = ws_layer_file_new();
    destination->commit = ws_commits_get(task, turn->workspace, destination->target, error);
    return destination->commit != NULL &&
           ws_disk_build(turn->core->store, destination->commit, NULL, size,
                         destination->base->path, task->progress, task->cancellable, error);
}

/* The guest gets no signal and no time: nothing of the old state may act on its end. */
static gboolean
end_present(WsTurn *turn, GError **error)
{
    g_autofree char *top = ws_layer_path(turn->record->top_layer);
    if (turn->workspace->machine != NULL) {
        ws_workspace_set_open_guest(turn->workspace, NULL);
        G_GNUC_UNUSED g_autoptr(WsCall) frozen = ws_machine_freeze(turn);
        ws_machine_drop(turn);
        if (!ws_turn_apply(turn, WS_EVENT_HALTED, error))
            return FALSE;
    }
    return ws_sync_file(top, error);
}

/* One transaction, so that after a crash the workspace is wholly in one state or the other. */
static gboolean
switch_disks(WsTurn *turn, Destination *destination, gint64 *out_left_behind, GError **error)
{
    WsCatalog *catalog = turn->core->catalog;
    WsRecord *record = turn->record;
    const WsCheckpoint *target = destination->target;
    WsLayerFile *base = destination->base;
    g_autofree char *message =
        g_strdup_printf("Before the rollback to %" G_GINT64_FORMAT, target->number);
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    if (transaction == NULL ||
        !ws_checkpoint_add(catalog, record, record->top_layer, message, error))
        return FALSE;
    *out_left_behind = record->head;

    record->head = target->number;
    record->lifecycle = target->lifecycle;
    g_clear_pointer(&record->failure, g_free);
    if ((base != NULL && (!ws_layer_add(catalog, base->id, NULL, error) ||
                          !ws_layer_set_commit(catalog, base->id, destination->commit, error))) ||
        !ws_seal_set_top(turn, destination->top, base != NULL ? base->id : target->layer, error) ||
        !ws_catalog_commit(transaction, error))
        return FALSE;
    destination->top->is_kept = TRUE;
    if (base != NULL)
        base->is_kept = TRUE;
    return TRUE;
}

gboolean
ws_history_rollback(const WsTask *task, const char *name, const char *checkpoint, gboolean no_cache,
                    WsRollback *out_rollback, GError **error)
{
    /* Taking the turn cancels what is under way, which a mistyped name must not. */
    g_autoptr(WsRecord) record = ws_record_find(task->core->catalog, name, error);
    g_autoptr(WsCheckpoint) known =
        record == NULL ? NULL : find_target(task->core->catalog, record, checkpoint, error);
    g_autoptr(WsTurn) turn =
        known == NULL ? NULL : ws_turn_begin(task, name, WS_PLACE_URGENT, error);
    g_auto(Destination) destination = {0};
    if (turn == NULL || !prepare(turn, checkpoint, no_cache, &destination, error))
        return FALSE;

    gboolean was_running = turn->workspace->machine != NULL;
    if (!end_present(turn, error) ||
        !switch_disks(turn, &destination, &out_rollback->left_behind, error))
        return FALSE;
    out_rollback->target = destination.target->number;

    gboolean is_awake = !was_running || ws_wake(turn, error);
    ws_commits_catch_up_later(turn->workspace);
    if (!is_awake)
        g_prefix_error(error, "%s was rolled back, but ", name);
    return is_awake;
}
