/* Keeps a server's calls on one workspace apart. An edit reads and then writes, and a rollback may
 * undo the set-up that a command has just found complete. Any thread may use it. */
#pragma once
#include <gio/gio.h>

typedef enum {
    WS_LOCK_CHANGE,   /* excludes all others */
    WS_LOCK_ROLLBACK, /* but for other rollbacks, as one must be able to end another that hangs */
} WsLockKind;

typedef struct WsLock WsLock;

/* Waits, unless it is cancelled. */
WsLock *ws_lock_take(const char *name, WsLockKind kind, GCancellable *cancellable, GError **error);
void ws_lock_free(WsLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsLock, ws_lock_free)
