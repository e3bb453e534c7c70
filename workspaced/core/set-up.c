#include "workspaced/core/set-up.h"

#include "workspaced/core/checkpoints.h"
#include "workspaced/core/furnishing.h"
#include "workspaced/core/hooks.h"
#include "workspaced/core/seal.h"
#include "workspaced/core/services.h"
#include "workspaced/core/transcript.h"
#include "workspaced/log.h"

/* While a creation command runs, the workspace has the network rules for set-up. A config must not
 * keep those for ever by one that nobody waits for. */
#define BACKGROUND_MINUTES 30

/* With no lifecycle command and no service, the state before them is also the state after. */
WsLifecycle
ws_set_up_lifecycle(const WsPlan *plan)
{
    gboolean is_set_up = !ws_hooks_exist(plan, WS_HOOK_ON_CREATE, WS_HOOK_POST_START) &&
                         !ws_compose_has_services(plan->compose);
    return (WsLifecycle){is_set_up ? WS_HOOK_COUNT : WS_HOOK_ON_CREATE, is_set_up};
}

gboolean
ws_set_up_furnish(const WsSessionSite *site, GError **error)
{
    return ws_furnish_container(site->task, site->record, site->guest, TRUE, error) &&
           ws_services_load(site, site->record->service_images, error);
}

gboolean
ws_set_up_begin(WsTurn *turn, GError **error)
{
    WsRecord *record = turn->record;
    WsGuest *guest = turn->workspace->machine->guest;
    record->lifecycle = ws_set_up_lifecycle(record->plan);
    const char *tags[] = {WS_TAG_BASE, record->lifecycle.is_set_up ? WS_TAG_CREATED : NULL, NULL};
    WsLabel label = {WS_CAUSE_SET_UP, "The image and the source", NULL};
    if (!ws_set_up_furnish(&(WsSessionSite){turn->task, record, guest, NULL, NULL}, error) ||
        !ws_seal_checkpoint(turn, &label, tags, error))
        return FALSE;
    if (!ws_compose_has_services(record->plan->compose))
        ws_start_entrypoints(
            &(WsSessionSite){turn->task, record, guest, turn->workspace->gate, turn->workspace});
    ws_workspace_set_open_guest(turn->workspace, guest);
    return TRUE;
}

/* A rebuild moves no tag, so that `audit` still sees what the source and the volumes have gained.
 */
static gboolean
finish(WsTurn *turn, guint64 timeout_ms, GError **error)
{
    const char *tags[] = {turn->record->edition == 0 ? WS_TAG_CREATED : NULL, NULL};
    WsLabel label = {WS_CAUSE_SET_UP, "After the lifecycle commands", NULL};
    if (!ws_hooks_run(turn, WS_HOOK_POST_START, timeout_ms, error) ||
        !ws_turn_apply(turn, WS_EVENT_HOOKS_PASSED, error) ||
        (!turn->record->lifecycle.is_set_up && !ws_seal_checkpoint(turn, &label, tags, error)))
        return FALSE;
    ws_hooks_attach_later(turn->workspace, turn->record->plan);
    return TRUE;
}

/* Whoever came between may have stopped the workspace, or finished this already. */
static void
finish_in_background(gpointer data)
{
    WsTranscript *transcript = data;
    WsWorkspace *workspace = ws_transcript_workspace(transcript);
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    WsTask task = {.core = workspace->core, .cancellable = cancellable};
    g_autoptr(GError) error = NULL;
    g_autoptr(WsTurn) turn = ws_turn_begin_on(&task, workspace, WS_PLACE_YIELDING, NULL);
    if (turn != NULL && workspace->machine != NULL && turn->record->state != WS_STATE_FAILED &&
        !finish(turn, BACKGROUND_MINUTES * 60 * 1000, &error))
        ws_log_on(turn->record->name, WS_LOG_INFO, "%s: %s", turn->record->name, error->message);
    g_clear_pointer(&turn, ws_turn_end);
    /* The commands have told of their own failure. */
    ws_transcript_end(transcript, NULL);
}

gboolean
ws_set_up_finish(WsTurn *turn, GError **error)
{
    const WsRecord *record = turn->record;
    WsHook awaited = record->plan->wait_for;
    if (record->failure != NULL ||
        !ws_hooks_exist(record->plan, MAX(awaited + 1, record->lifecycle.next_hook),
                        WS_HOOK_POST_CREATE))
        return finish(turn, 0, error);
    if (!ws_hooks_run(turn, awaited, 0, error))
        return FALSE;
    g_autofree char *warning =
        g_strdup_printf("the commands after %s go on in the background, for up to %d minutes each. "
                        "Until `workspace "
                        "status %s` no longer says \"creating\", egress.setup applies to all that "
                        "runs in it, and no secret",
                        ws_hook_name(awaited), BACKGROUND_MINUTES, record->name);
    ws_progress_warn(turn->task->progress, warning);
    ws_run_on_worker(finish_in_background, ws_transcript_begin(turn->workspace, NULL));
    return TRUE;
}
