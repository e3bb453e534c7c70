#include "workspaced/core/idle.h"

#include "workspaced/core/events.h"
#include "workspaced/core/suspend.h"
#include "workspaced/runtime/call.h"

#define LOOKS_PER_PERIOD 4
#define MAX_LOOK_INTERVAL_MS (30 * 1000)
#define USAGE_TIMEOUT_MS (10 * 1000)

/* Of one processor, between two looks. Below it are servers that only wait, and keep timers. */
#define BUSY_PERCENT 1

/* It belongs to the one look that is under way, if any. */
typedef struct {
    WsWorkspace *workspace;
    WsGuest *guest;
    gint64 period_us;
    gint is_looking; /* atomic */
    gint64 busy_us;  /* when it was last seen to be busy */
    gint64 looked_us;
    guint64 used_us;
} Watch;

static void
watch_clear(gpointer data)
{
    Watch *watch = data;
    ws_guest_unref(watch->guest);
    ws_workspace_unref(watch->workspace);
}

static void
watch_unref(gpointer watch)
{
    g_atomic_rc_box_release_full(watch, watch_clear);
}

/* A guest that does not say is taken to be busy. One that lies fools only itself. */
static gboolean
has_worked(Watch *watch)
{
    g_autoptr(GVariant) answer =
        ws_call_ask(watch->guest, WS_MESSAGE_USAGE, WS_MESSAGE_USED, USAGE_TIMEOUT_MS, NULL);
    if (answer == NULL)
        return TRUE;
    gint64 now = g_get_monotonic_time();
    guint64 used_us = g_variant_get_uint64(answer) - watch->used_us;
    guint64 allowed_us = (now - watch->looked_us) * BUSY_PERCENT / 100;
    watch->used_us += used_us;
    watch->looked_us = now;
    return used_us > allowed_us;
}

static gboolean
is_idle(Watch *watch)
{
    WsWorkspace *workspace = watch->workspace;
    if (has_worked(watch) || g_atomic_int_get(&workspace->background_hooks) > 0)
        watch->busy_us = g_get_monotonic_time();
    gint64 last_us = MAX(ws_workspace_last_use(workspace), ws_gate_last_use(workspace->gate));
    return g_get_monotonic_time() - MAX(watch->busy_us, last_us) >= watch->period_us;
}

/* Sessions are shut out before the last look, so that none starts after it. */
static void
suspend(Watch *watch)
{
    WsWorkspace *workspace = watch->workspace;
    WsTask task = {.core = workspace->core};
    g_autoptr(WsTurn) turn = ws_turn_begin_on(&task, workspace, WS_PLACE_FIRM, NULL);
    if (turn == NULL || workspace->machine == NULL || workspace->machine->guest != watch->guest ||
        turn->record->state == WS_STATE_CREATING ||
        (gint64)ws_order_idle_ms(turn->record->order) * 1000 != watch->period_us)
        return;
    ws_workspace_set_open_guest(workspace, NULL);
    if (!is_idle(watch)) {
        ws_workspace_set_open_guest(workspace, watch->guest);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (ws_suspend_machine(turn, &error))
        return;
    g_message("%s", error->message);
    ws_events_note(workspace, 0, "It is idle, but: %s", error->message);
    watch->busy_us = g_get_monotonic_time();
}

static void
look(gpointer data)
{
    Watch *watch = data;
    if (is_idle(watch) && !ws_queue_may_stall(&watch->workspace->turns))
        suspend(watch);
    g_atomic_int_set(&watch->is_looking, FALSE);
    watch_unref(watch);
}

static gboolean
on_timer(gpointer data)
{
    Watch *watch = data;
    if (g_atomic_int_compare_and_exchange(&watch->is_looking, FALSE, TRUE))
        ws_run_on_worker(look, g_atomic_rc_box_acquire(watch));
    return G_SOURCE_CONTINUE;
}

void
ws_idle_watch(WsTurn *turn)
{
    WsWorkspace *workspace = turn->workspace;
    g_clear_pointer(&workspace->idle_timer, ws_timer_free);
    guint64 period_ms = ws_order_idle_ms(turn->record->order);
    if (workspace->machine == NULL || period_ms == 0)
        return;
    gint64 now = g_get_monotonic_time();
    Watch *watch = g_atomic_rc_box_new(Watch);
    *watch = (Watch){ws_workspace_ref(workspace), ws_guest_ref(workspace->machine->guest),
                     (gint64)period_ms * 1000, .busy_us = now, .looked_us = now};
    workspace->idle_timer = ws_timer_new(MIN(period_ms / LOOKS_PER_PERIOD, MAX_LOOK_INTERVAL_MS),
                                         on_timer, watch, watch_unref);
}
