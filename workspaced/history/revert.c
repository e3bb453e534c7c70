#include "workspaced/history/revert.h"

#include "common/error.h"
#include "snapshots/undo.h"
#include "workspaced/core/events.h"
#include "workspaced/history/changes.h"
#include "workspaced/history/move.h"

void
ws_revert_clear(WsRevert *revert)
{
    g_clear_pointer(&revert->changes, g_ptr_array_unref);
    g_clear_pointer(&revert->conflicts, g_ptr_array_unref);
}

static WsCheckpoint *
find_reverted(const WsView *view, const char *name, GError **error)
{
    WsCheckpoint *checkpoint = ws_view_resolve(view, name, error);
    if (checkpoint == NULL)
        return NULL;
    g_autoptr(GPtrArray) line = ws_checkpoints_ancestry(view->checkpoints, view->record->head);
    if (ws_checkpoints_get(line, checkpoint->number) == NULL)
        return ws_fail_null(error, WS_ERROR_CONFLICT,
                            "the present state does not descend from checkpoint %" G_GINT64_FORMAT
                            ", so it has nothing of it to undo",
                            checkpoint->number);
    if (checkpoint->parent == 0)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "checkpoint %" G_GINT64_FORMAT
                            " is the first, so there is no state before it",
                            checkpoint->number);
    const WsCheckpoint *parent = ws_checkpoints_get(line, checkpoint->parent);
    if (parent != NULL && parent->edition != checkpoint->edition)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "checkpoint %" G_GINT64_FORMAT " is a rebuild; roll back to the one "
                            "before it, with --keep for later work, or rebuild with the old config",
                            checkpoint->number);
    return checkpoint;
}

static gboolean
has_place(const WsView *view, const char *commit, const char *place)
{
    g_autoptr(WsTree) tree = ws_tree_open(view->store, commit, NULL);
    g_autoptr(WsEntry) entry = tree == NULL ? NULL : ws_tree_lookup(tree, place, NULL);
    return entry != NULL;
}

static GStrv
find_kept(const WsView *view, const WsUndoRequest *versions, const char *const *paths,
          GError **error)
{
    g_autoptr(GStrvBuilder) places = g_strv_builder_new();
    g_autoptr(WsTree) tree = ws_tree_open(view->store, versions->present, error);
    for (; tree != NULL && paths != NULL && *paths != NULL; paths++) {
        g_autofree char *place = ws_path_to_disk(&view->map, tree, *paths, FALSE, error);
        if (place == NULL)
            return NULL;
        if (!has_place(view, versions->before, place) && !has_place(view, versions->after, place))
            return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                                "%s is neither in that checkpoint nor in the one before", *paths);
        g_strv_builder_add(places, place);
        if (ws_path_holds_source(&view->map, place))
            g_strv_builder_add(places, WS_DISK_SOURCE);
    }
    return tree != NULL ? g_strv_builder_end(places) : NULL;
}

static void
report(const WsView *view, const WsUndo *undo, WsRevert *result)
{
    ws_revert_clear(result);
    result->changes = g_ptr_array_ref(undo->changes);
    ws_changes_translate(view, result->changes);
    result->conflicts = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (guint i = 0; i < undo->conflicts->len; i++)
        g_ptr_array_add(result->conflicts,
                        ws_path_from_disk(&view->map, undo->conflicts->pdata[i]));
}

static WsUndo *
merge(WsView *view, WsCheckpoint *reverted, const char *present, const WsRevertRequest *request,
      WsRevert *result, GError **error)
{
    WsCheckpoint *parent =
        ws_view_find_again(view, &(WsCheckpoint){.number = reverted->parent}, error);
    WsUndoRequest versions = {
        .present = present, .build_folder = WS_DISK_SOURCE, .now_us = g_get_real_time()};
    g_auto(GStrv) kept = NULL;
    if (parent == NULL || (versions.before = ws_view_commit(view, parent, error)) == NULL ||
        (versions.after = ws_view_commit(view, reverted, error)) == NULL ||
        (kept = find_kept(view, &versions, request->kept, error)) == NULL)
        return NULL;
    versions.kept = (const char *const *)kept;
    WsUndo *undo = ws_undo(view->store, &versions, view->task->cancellable, error);
    if (undo != NULL)
        report(view, undo, result);
    return undo;
}

static gboolean
is_worth_doing(const WsUndo *undo)
{
    return undo->conflicts->len == 0 && undo->changes->len > 0;
}

/* The workspace may have written since the first merge, so that one only tells whether to begin. */
static gboolean
revert(WsMove *move, WsCheckpoint *reverted, const WsRevertRequest *request, WsRevert *result,
       GError **error)
{
    WsView *view = move->view;
    g_autofree char *before =
        g_strdup_printf("Before the revert of %" G_GINT64_FORMAT, reverted->number);
    WsCheckpoint *present = ws_move_halt(move, "was restarted to revert a checkpoint", error)
                                ? ws_view_record_present(view, move->turn, before, error)
                                : NULL;
    const char *commit = present == NULL ? NULL : ws_view_commit(view, present, error);
    g_autoptr(WsUndo) undo =
        commit == NULL ? NULL : merge(view, reverted, commit, request, result, error);
    if (undo == NULL || !is_worth_doing(undo))
        return undo != NULL;

    g_autofree char *message = g_strdup_printf("Revert of %" G_GINT64_FORMAT, reverted->number);
    WsLabel label = {WS_CAUSE_RECOVERY, message, NULL};
    if (!ws_move_build(move, commit, undo->edit, error) ||
        !ws_move_switch(move, &(WsArrival){present, &label, NULL, NULL}, error))
        return FALSE;
    result->head = move->turn->record->head;
    ws_events_note(view->workspace, result->head, "Reverted checkpoint %" G_GINT64_FORMAT,
                   reverted->number);
    return TRUE;
}

gboolean
ws_history_revert(WsView *view, const WsRevertRequest *request, WsRevert *out_revert,
                  GError **error)
{
    WsCheckpoint *reverted = find_reverted(view, request->checkpoint, error);
    g_autofree char *now = reverted == NULL ? NULL : ws_view_commit_of_now(view, error);
    g_autoptr(WsUndo) undo =
        now == NULL ? NULL : merge(view, reverted, now, request, out_revert, error);
    if (undo == NULL)
        return FALSE;
    out_revert->reverted = reverted->number;
    if (reverted->absorbed > 0) {
        g_autofree char *warning = g_strdup_printf(
            "it also holds the changes of the %" G_GINT64_FORMAT " pruned before it",
            reverted->absorbed);
        ws_progress_warn(view->task->progress, warning);
    }
    if (request->is_dry_run || !is_worth_doing(undo))
        return TRUE;
    WsMove *move = ws_move_begin(view, WS_PLACE_URGENT, error);
    return move != NULL &&
           ws_move_end(move, revert(move, reverted, request, out_revert, error), error);
}
