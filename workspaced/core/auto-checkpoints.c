#include "workspaced/core/auto-checkpoints.h"

#include "workspaced/core/events.h"
#include "workspaced/core/quiet.h"
#include "workspaced/core/seal.h"
#include "workspaced/log.h"

WsAutoCheckpoint
ws_auto_checkpoint_of(const WsRecord *record)
{
    WsAutoCheckpoint policy = {0};
    const char *text = record->order->auto_checkpoint;
    return text != NULL && ws_auto_checkpoint_parse(text, &policy, NULL) ? policy
                                                                         : (WsAutoCheckpoint){0};
}

gboolean
ws_auto_checkpoint_is_on(const WsRecord *record)
{
    WsAutoCheckpoint policy = ws_auto_checkpoint_of(record);
    return policy.follows_commands || policy.interval_ms > 0;
}

void
ws_auto_checkpoint_ask(WsWorkspace *workspace, WsCause cause, const char *command)
{
    if (ws_activity_ask(workspace->activity, cause, command))
        ws_turn_tend_later(workspace);
}

static gboolean
make(WsTurn *turn, const WsDue *due)
{
    g_autoptr(GError) error = NULL;
    if (ws_seal_checkpoint(turn, &(WsLabel){due->cause, due->message, due->command}, NULL,
                           &error)) {
        ws_activity_swap_unseen(turn->workspace->activity, turn->record->head);
        return TRUE;
    }
    ws_log_on(turn->record->name, WS_LOG_ERROR, "%s: an automatic checkpoint failed: %s",
              turn->record->name, error->message);
    ws_events_note(turn->workspace, 0, "An automatic checkpoint failed: %s", error->message);
    return FALSE;
}

gboolean
ws_auto_checkpoint_make_due(WsTurn *turn)
{
    g_auto(WsDue) due = {0};
    if (!ws_activity_take(turn->workspace->activity, &due))
        return TRUE;
    gboolean is_well = turn->record->head == 0 || ws_quiet_check(turn) || make(turn, &due);
    ws_activity_reach(turn->workspace->activity, WS_STAGE_DONE);
    return is_well;
}

void
ws_auto_checkpoint_forget_due(WsTurn *turn)
{
    g_auto(WsDue) due = {0};
    ws_activity_take(turn->workspace->activity, &due);
    ws_activity_reach(turn->workspace->activity, WS_STAGE_DONE);
}

static gboolean
on_timer(gpointer workspace)
{
    ws_auto_checkpoint_ask(workspace, WS_CAUSE_TIMER, NULL);
    return G_SOURCE_CONTINUE;
}

void
ws_auto_checkpoint_set_timer(WsTurn *turn)
{
    WsWorkspace *workspace = turn->workspace;
    g_clear_pointer(&workspace->timer, ws_timer_free);
    guint64 interval_ms = ws_auto_checkpoint_of(turn->record).interval_ms;
    if (workspace->machine == NULL || interval_ms == 0)
        return;
    workspace->timer = ws_timer_new(interval_ms, on_timer, ws_workspace_ref(workspace),
                                    (GDestroyNotify)ws_workspace_unref);
}

void
ws_auto_checkpoint_await(const WsTask *task, WsWorkspace *workspace, WsStage stage)
{
    static const guint timeouts_ms[] = {[WS_STAGE_SEALED] = 10 * 1000, [WS_STAGE_DONE] = 60 * 1000};
    if (!ws_queue_may_stall(&workspace->turns))
        ws_activity_await(workspace->activity, stage, timeouts_ms[stage], task->cancellable);
}
