/* Keeps the garbage collector and the store's writers apart. A writer reuses objects that it finds,
 * and its new commit is nobody's until the catalog has it; so it holds the store until then.
 * Zeroed memory is a store that nobody holds. */
#pragma once
#include "workspaced/threads.h"

typedef struct {
    WsMonitor monitor;
    guint count;
    gboolean is_closed;
} WsHolds;

/* Any number at once. */
typedef WsHolds WsHold;
WsHold *ws_hold_take(WsHolds *holds, GCancellable *cancellable, GError **error);
void ws_hold_free(WsHold *hold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsHold, ws_hold_free)

/* Waits until there is no hold, and allows none until it is freed. One caller at a time. */
typedef WsHolds WsShutOut;
WsShutOut *ws_holds_close(WsHolds *holds, GCancellable *cancellable, GError **error);
void ws_shut_out_free(WsShutOut *shut_out);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsShutOut, ws_shut_out_free)
