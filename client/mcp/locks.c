#include "client/mcp/locks.h"

#include "common/error.h"

struct WsLock {
    char *name;
    WsLockKind kind;
};

static GMutex mutex;
static GCond changed;
static GList *held;

static gboolean
is_free(const char *name, WsLockKind kind)
{
    for (const GList *link = held; link != NULL; link = link->next) {
        const WsLock *other = link->data;
        if (g_str_equal(other->name, name) &&
            (kind == WS_LOCK_CHANGE || other->kind == WS_LOCK_CHANGE))
            return FALSE;
    }
    return TRUE;
}

static void
wake(GCancellable *cancellable, gpointer unused)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    g_cond_broadcast(&changed);
}

WsLock *
ws_lock_take(const char *name, WsLockKind kind, GCancellable *cancellable, GError **error)
{
    gulong handler = g_cancellable_connect(cancellable, G_CALLBACK(wake), NULL, NULL);
    WsLock *lock = NULL;
    g_mutex_lock(&mutex);
    while (!g_cancellable_is_cancelled(cancellable) && !is_free(name, kind))
        g_cond_wait(&changed, &mutex);
    if (!g_cancellable_is_cancelled(cancellable)) {
        lock = g_memdup2(&(WsLock){g_strdup(name), kind}, sizeof *lock);
        held = g_list_prepend(held, lock);
    }
    g_mutex_unlock(&mutex);
    g_cancellable_disconnect(cancellable, handler);
    return lock != NULL ? lock : ws_fail_null(error, WS_ERROR_CANCELLED, "it was cancelled");
}

void
ws_lock_free(WsLock *lock)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    held = g_list_remove(held, lock);
    g_cond_broadcast(&changed);
    g_free(lock->name);
    g_free(lock);
}
