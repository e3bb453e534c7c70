#include "workspaced/core/holds.h"

#include "common/fd.h"

#define FIRST_SPAN_MS 200
#define OPEN_MS 50
#define LONGEST_SPAN_MS (FIRST_SPAN_MS * 64)
#define LONG_OPEN_MS (60 * 1000)

static gboolean
enter_if_open(gpointer data)
{
    WsHolds *holds = data;
    holds->count += !holds->is_closed;
    return !holds->is_closed;
}

WsHold *
ws_hold_take(WsHolds *holds, GCancellable *cancellable, GError **error)
{
    return ws_monitor_await(&holds->monitor, enter_if_open, holds, WS_FOREVER, cancellable, error)
               ? holds
               : NULL;
}

void
ws_hold_free(WsHold *hold)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&hold->monitor);
    hold->count--;
}

static gboolean
close_and_see_if_empty(gpointer data)
{
    WsHolds *holds = data;
    holds->is_closed = TRUE;
    return holds->count == 0;
}

/* Were it kept closed, one slow download would hold up every commit; were it kept open, commits
 * that overlap would starve the collector. So it is closed for longer and longer spans; but a
 * user can make a download last for ever, so only up to a limit, and then seldom. */
WsShutOut *
ws_holds_close(WsHolds *holds, GCancellable *cancellable, GError **error)
{
    for (gint64 span_ms = FIRST_SPAN_MS;; span_ms = MIN(2 * span_ms, LONGEST_SPAN_MS)) {
        if (ws_monitor_await(&holds->monitor, close_and_see_if_empty, holds,
                             ws_deadline_in(span_ms), cancellable, NULL))
            return holds;
        ws_shut_out_free(holds);
        if (!ws_pause(span_ms < LONGEST_SPAN_MS ? OPEN_MS : LONG_OPEN_MS, cancellable, error))
            return NULL;
    }
}

void
ws_shut_out_free(WsShutOut *shut_out)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&shut_out->monitor);
    shut_out->is_closed = FALSE;
}
