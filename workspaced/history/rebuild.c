#include "workspaced/history/rebuild.h"

#include "common/error.h"
#include "common/files.h"
#include "workspaced/core/events.h"
#include "workspaced/core/machine.h"
#include "workspaced/core/orders.h"
#include "workspaced/core/parcels.h"
#include "workspaced/core/provision.h"
#include "workspaced/core/quotas.h"
#include "workspaced/core/seal.h"
#include "workspaced/core/set-up.h"
#include "workspaced/core/suspend.h"
#include "workspaced/core/transcript.h"
#include "workspaced/history/move.h"

#define BEFORE "Before a rebuild"

void
ws_rebuild_clear(WsRebuild *rebuild)
{
    g_clear_pointer(&rebuild->review, ws_review_free);
}

static gboolean
build_disk(WsMove *move, const WsRecord *next, const char *present, GError **error)
{
    WsStore *store = move->view->store;
    g_autoptr(WsTree) old = ws_tree_open(store, present, error);
    g_autoptr(WsTree) image = old == NULL ? NULL : ws_tree_open(store, next->image->commit, error);
    g_autoptr(WsEdit) edit = ws_edit_new();
    return image != NULL && ws_edit_carry(edit, old, image, WS_DISK_VOLUMES, error) &&
           ws_edit_carry(edit, old, image, WS_DISK_DOCKER, error) &&
           ws_move_build(move, next->image->commit, edit, error);
}

/* The first boot is in a machine of its own, so that the workspace gets a disk that is ready. */
static gboolean
prepare_disk(WsMove *move, const WsRecord *next, GError **error)
{
    const WsTask *task = move->view->task;
    if ((move->prepared = ws_layer_file_create(next->order->disk, error)) == NULL)
        return FALSE;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_null_terminated(2, NULL, TRUE);
    g_ptr_array_add(paths, move->built->path);
    g_ptr_array_add(paths, move->prepared->path);
    g_auto(GStrv) volumes = ws_parcels_volumes(next->order);
    g_autoptr(WsMachine) machine = ws_machine_start(
        task, next, move->prepared->id, &(WsChain){.paths = paths}, &(WsFreshDisk){volumes}, error);
    if (machine == NULL ||
        !ws_set_up_furnish(&(WsSessionSite){task, next, machine->guest, NULL, NULL}, error) ||
        !ws_call(machine->guest, WS_MESSAGE_SHUT_DOWN, NULL, WS_DISK_TIMEOUT_MS, task->cancellable,
                 error))
        return FALSE;
    g_clear_pointer(&machine, ws_machine_stop);
    return ws_sync_file(move->prepared->path, error);
}

static gboolean
replace_image(WsMove *move, WsRebuild *result, GError **error)
{
    WsView *view = move->view;
    WsTurn *turn = move->turn;
    WsRecord *next = result->review->record;
    if (turn->record->edition != next->edition)
        return ws_fail(error, WS_ERROR_CONFLICT, "%s has got another image meanwhile", next->name);
    /* Unlike in a recovery, what runs is trusted to close its files: they are kept. */
    move->was_running = turn->record->state != WS_STATE_STOPPED;
    if (!ws_resume(turn, error) ||
        !ws_machine_shut_down(turn, "was stopped for a rebuild", error) ||
        !ws_seal_checkpoint(turn, &(WsLabel){WS_CAUSE_ROLLBACK, BEFORE, NULL}, NULL, error) ||
        !ws_view_reload(view, error))
        return FALSE;
    result->left_behind = turn->record->head;
    WsCheckpoint *present = ws_checkpoints_get(view->checkpoints, result->left_behind);
    const char *commit = ws_view_commit(view, present, error);
    next->edition = turn->record->last_number + 1;
    next->lifecycle = ws_set_up_lifecycle(next->plan);
    WsLabel label = {WS_CAUSE_SET_UP, "Rebuilt: a new image, and the volumes", NULL};
    /* The next review starts from this state, so it must hold no edit that nobody has seen. */
    return commit != NULL && ws_review_check_current(view, result->review, commit, error) &&
           build_disk(move, next, commit, error) && prepare_disk(move, next, error) &&
           ws_move_switch(move, &(WsArrival){present, &label, NULL, next}, error);
}

static gboolean
set_up(WsMove *move, WsRebuild *result, GError **error)
{
    WsTurn *turn = move->turn;
    ws_events_note(turn->workspace, turn->record->head, "Rebuilt from checkpoint %" G_GINT64_FORMAT,
                   result->left_behind);
    move->was_running = FALSE;
    ws_ticket_yield(turn->ticket, turn->task->cancellable);
    gboolean is_well = ws_machine_boot(turn, error) &&
                       (turn->record->lifecycle.is_set_up ||
                        ws_turn_apply(turn, WS_EVENT_SET_UP_RESUMED, error)) &&
                       ws_set_up_finish(turn, error);
    result->head = turn->record->head;
    if (!is_well)
        g_prefix_error(error,
                       "it has been rebuilt (`workspace rollback %s %" G_GINT64_FORMAT
                       "` undoes that), but ",
                       turn->record->name, result->left_behind);
    return is_well;
}

static gboolean
check_review(const WsReview *review, const WsRebuildRequest *request, GError **error)
{
    return request->approved == NULL || g_str_equal(request->approved, review->digest) ||
           ws_fail(error, WS_ERROR_CONFLICT,
                   "the config has changed again since it was shown; run the command once more");
}

/* The workspace goes on running while its next image is made. */
static gboolean
rebuild(WsView *view, const WsRebuildRequest *request, WsRebuild *out_rebuild, GError **error)
{
    const WsTask *task = view->task;
    const WsReview *review = out_rebuild->review;
    WsRecord *next = review->record;
    WsProvision provision = {review->source_fd, request->pull, request->no_cache, request->grants};
    g_autoptr(WsHold) images = ws_hold_take(&task->core->image_holds, task->cancellable, error);
    if (images == NULL || !ws_provision(task, next, &provision, error))
        return FALSE;
    ws_order_meet(next->order, next->order, next->plan, task->core->limits, task->progress);
    WsMove *move = ws_move_begin(view, WS_PLACE_URGENT, error);
    if (move == NULL)
        return FALSE;
    gboolean is_replaced = replace_image(move, out_rebuild, error);
    g_clear_pointer(&images, ws_hold_free);
    return ws_move_end(move, is_replaced && set_up(move, out_rebuild, error), error);
}

gboolean
ws_history_rebuild(WsView *view, const WsRebuildRequest *request, WsRebuild *out_rebuild,
                   GError **error)
{
    const WsTask *task = view->task;
    g_autofree char *now = ws_view_commit_of_now(view, error);
    WsReview *review = out_rebuild->review =
        now == NULL ? NULL : ws_review_new(view, now, &request->review, error);
    if (review == NULL || !check_review(review, request, error))
        return FALSE;
    if (request->is_dry_run)
        return TRUE;
    g_autoptr(WsTicket) ticket =
        ws_quotas_check_size(view->catalog, review->record, error)
            ? ws_queue_enter(&view->workspace->rebuilds, WS_PLACE_FIRM, task->cancellable, error)
            : NULL;
    if (ticket == NULL)
        return FALSE;

    WsTranscript *transcript = ws_transcript_begin(view->workspace, task);
    GError *failure = NULL;
    view->task = ws_transcript_task(transcript);
    rebuild(view, request, out_rebuild, &failure);
    view->task = task;
    return ws_transcript_finish(transcript, failure, error);
}
