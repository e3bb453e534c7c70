/* The daemon's main loop does all socket I/O and never blocks. Everything that may block runs on a
 * worker thread, as straight-line code. These are the ways between the two. */
#pragma once
#include <gio/gio.h>

typedef void (*WsWork)(gpointer data);

/* Runs @work on a worker thread. There is always one free. */
void ws_run_on_worker(WsWork work, gpointer data);

/* Runs @work on the main loop. Works run in the order in which they were posted. */
void ws_post_to_main(WsWork work, gpointer data);

/* The same from a worker, and waits until it has run. */
void ws_call_on_main(WsWork work, gpointer data);

/* Has the main loop call @tick every @interval_ms, until the result is given to ws_timer_free().
 * Any thread may do either. */
GSource *ws_timer_new(guint interval_ms, GSourceFunc tick, gpointer data, GDestroyNotify free_data);
void ws_timer_free(GSource *timer);

/* A lock whose holder can wake those that wait for a change. Zeroed memory needs no set-up. */
typedef struct {
    GMutex mutex;
    GCond changed;
} WsMonitor;

void ws_monitor_clear(WsMonitor *monitor);

/* `g_autoptr(WsMonitorLock) lock = ws_monitor_lock(m)` holds @monitor for the scope, and then wakes
 * all waiters. Do not cancel a GCancellable meanwhile: a waiter's handler takes the lock. */
typedef WsMonitor WsMonitorLock;
WsMonitorLock *ws_monitor_lock(WsMonitor *monitor);
void ws_monitor_unlock(WsMonitorLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMonitorLock, ws_monitor_unlock)

#define WS_FOREVER G_MAXINT64

/* Waits until @is_ready, which is called with the lock held, says TRUE. Fails with
 * WS_ERROR_TIMED_OUT at the monotonic time @deadline_us, or with WS_ERROR_CANCELLED. */
gboolean ws_monitor_await(WsMonitor *monitor, gboolean (*is_ready)(gpointer data), gpointer data,
                          gint64 deadline_us, GCancellable *cancellable, GError **error);

/* An @is_ready for a gboolean at @flag. */
gboolean ws_is_set(gpointer flag);

/* Waits for @duration_ms, unless it is cancelled. */
gboolean ws_pause(guint duration_ms, GCancellable *cancellable, GError **error);

/* Cancels @follower when @leader is cancelled, until the result is given to
 * g_cancellable_disconnect(). */
gulong ws_chain_cancellation(GCancellable *leader, GCancellable *follower);
