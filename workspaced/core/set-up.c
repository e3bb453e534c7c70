#include "workspaced/core/set-up.h"

#include "workspaced/core/checkpoints.h"
#include "workspaced/core/furnishing.h"
#include "workspaced/core/hooks.h"
#include "workspaced/core/seal.h"

/* With no lifecycle command, the state before them is also the state after. */
gboolean
ws_set_up_begin(WsTurn *turn, const char *message, GError **error)
{
    WsRecord *record = turn->record;
    WsGuest *guest = turn->workspace->machine->guest;
    gboolean is_set_up = !ws_hooks_are_due(record->plan, WS_HOOK_ON_CREATE);
    record->lifecycle = (WsLifecycle){is_set_up ? WS_HOOK_COUNT : WS_HOOK_ON_CREATE, FALSE};
    const char *tags[] = {WS_TAG_BASE, is_set_up ? WS_TAG_CREATED : NULL, NULL};
    if (!ws_furnish_container(turn->task, record, guest, TRUE, error) ||
        !ws_seal_checkpoint(turn, &(WsLabel){WS_CAUSE_SET_UP, message, NULL}, tags, error))
        return FALSE;
    ws_start_entrypoints(turn->task, record, guest, turn->workspace->gate);
    ws_workspace_set_open_guest(turn->workspace, guest);
    return TRUE;
}

static gboolean
finish(WsTurn *turn, GError **error)
{
    WsLabel label = {WS_CAUSE_SET_UP, "After the lifecycle commands", NULL};
    if (!ws_hooks_run(turn, WS_HOOK_POST_START, error) ||
        !ws_turn_apply(turn, WS_EVENT_HOOKS_PASSED, error) ||
        (!turn->record->lifecycle.is_set_up &&
         !ws_seal_checkpoint(turn, &label, (const char *[]){WS_TAG_CREATED, NULL}, error)))
        return FALSE;
    ws_hooks_attach_later(turn->workspace, turn->record->plan);
    return TRUE;
}

/* Whoever came between may have stopped the workspace, or finished this already. */
static void
finish_in_background(gpointer data)
{
    g_autoptr(WsWorkspace) workspace = data;
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    WsTask task = {.core = workspace->core, .cancellable = cancellable};
    g_autoptr(GError) error = NULL;
    g_autoptr(WsTurn) turn = ws_turn_begin_on(&task, workspace, WS_PLACE_YIELDING, NULL);
    if (turn != NULL && workspace->machine != NULL && turn->record->state != WS_STATE_FAILED &&
        !finish(turn, &error))
        g_message("%s: %s", turn->record->name, error->message);
}

gboolean
ws_set_up_finish(WsTurn *turn, GError **error)
{
    const WsRecord *record = turn->record;
    WsHook awaited = record->plan->wait_for;
    if (record->failure != NULL ||
        !ws_hooks_are_due(record->plan, MAX(awaited + 1, record->lifecycle.next_hook)))
        return finish(turn, error);
    if (!ws_hooks_run(turn, awaited, error))
        return FALSE;
    ws_progress_step(turn->task->progress,
                     "The commands after %s go on in the background; `workspace status %s` tells "
                     "how they end",
                     ws_hook_name(awaited), record->name);
    ws_run_on_worker(finish_in_background, ws_workspace_ref(turn->workspace));
    return TRUE;
}
