#include "workspaced/runtime/microvm/pool.h"

#include "common/error.h"
#include "workspaced/calm.h"
#include "workspaced/runtime/microvm/rehearsal.h"
#include "workspaced/runtime/microvm/saved.h"

/* An agent's commands come in bursts, with gaps that are no calm. */
#define CALM_TO_START_MS 100
#define CALM_TO_GO_ON_MS 10

typedef struct {
    char *template; /* NULL while the place is unused */
    WsVm *vm;
    gint64 asked_us;
    gboolean is_filling;
    gint is_claimed; /* atomic: somebody waits for the VM that is being made */
} Place;

/* All of it is under the monitor. */
struct WsPool {
    WsMonitor monitor;
    char *run_folder;
    gboolean is_confined;
    GCancellable *closing;
    gboolean is_resting; /* it has no worker */
    guint64 made;
    guint size;
    Place places[];
};

WsPool *
ws_pool_new(guint size, const char *run_folder)
{
    WsPool *pool = g_malloc0(sizeof *pool + size * sizeof(Place));
    pool->run_folder = g_strdup(run_folder);
    pool->closing = g_cancellable_new();
    pool->is_resting = TRUE;
    pool->size = size;
    return pool;
}

static gboolean
goes_on(gpointer data)
{
    Place *place = data;
    ws_await_calm(CALM_TO_GO_ON_MS, &place->is_claimed);
    return !g_atomic_int_get(&place->is_claimed);
}

/* While a place is being filled, only this thread changes its template. */
static WsVm *
make(WsPool *pool, Place *place, GError **error)
{
    g_autofree char *folder =
        g_strdup_printf("%s/pool-%" G_GUINT64_FORMAT, pool->run_folder, ++pool->made);
    g_autoptr(WsVm) vm = ws_saved_restore(place->template, folder, pool->is_confined, error);
    WsRehearsal rehearsal = {place->template, FALSE, goes_on, place};
    if (vm == NULL)
        return NULL;
    if (ws_vm_run(vm, pool->closing, error) &&
        (!goes_on(place) || ws_rehearse(vm, &rehearsal, pool->closing, error)))
        return g_steal_pointer(&vm);
    ws_vm_explain(vm, error);
    return NULL;
}

static Place *
find_empty(WsPool *pool)
{
    for (Place *place = pool->places; place < pool->places + pool->size; place++) {
        if (place->template != NULL && place->vm == NULL)
            return place;
    }
    return NULL;
}

/* The next place to fill. Without one, the worker must end. */
static Place *
begin_filling(WsPool *pool)
{
    ws_await_calm(CALM_TO_START_MS, NULL);
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&pool->monitor);
    Place *place = g_cancellable_is_cancelled(pool->closing) ? NULL : find_empty(pool);
    pool->is_resting = place == NULL;
    if (place != NULL)
        place->is_filling = TRUE;
    return place;
}

/* A template that fails is tried again only when it is next asked for. */
static void
refill(gpointer data)
{
    WsPool *pool = data;
    for (Place *place; (place = begin_filling(pool)) != NULL;) {
        g_autoptr(GError) error = NULL;
        WsVm *vm = make(pool, place, &error);
        if (vm == NULL && !g_cancellable_is_cancelled(pool->closing))
            g_message("The pool has no VM of %s: %s", place->template, error->message);
        G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&pool->monitor);
        place->vm = vm;
        place->is_filling = FALSE;
        if (vm == NULL)
            g_clear_pointer(&place->template, g_free);
    }
}

static void
fill(WsPool *pool, const char *template, gboolean is_confined)
{
    for (Place *place = pool->places; place < pool->places + pool->size; place++) {
        if (place->template == NULL)
            place->template = g_strdup(template);
    }
    if (!pool->is_resting || find_empty(pool) == NULL)
        return;
    pool->is_resting = FALSE;
    pool->is_confined = is_confined;
    ws_run_on_worker(refill, pool);
}

void
ws_pool_fill(WsPool *pool, const char *template, gboolean is_confined)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&pool->monitor);
    fill(pool, template, is_confined);
}

/* One that is ready, or else the one that is being filled. */
static Place *
find_useful(WsPool *pool, const char *template)
{
    Place *found = NULL;
    for (Place *place = pool->places; place < pool->places + pool->size; place++) {
        if (g_strcmp0(place->template, template) == 0 && !place->is_claimed &&
            (place->vm != NULL || (place->is_filling && found == NULL)))
            found = place;
    }
    return found;
}

static void
end_vm(gpointer vm)
{
    ws_vm_end(vm);
}

static void
give_place(WsPool *pool, const char *template)
{
    Place *oldest = NULL;
    for (Place *place = pool->places; place < pool->places + pool->size; place++) {
        if (g_strcmp0(place->template, template) != 0 && !place->is_filling && !place->is_claimed &&
            (oldest == NULL || place->asked_us < oldest->asked_us))
            oldest = place;
    }
    if (oldest == NULL)
        return;
    if (oldest->vm != NULL)
        ws_run_on_worker(end_vm, oldest->vm);
    g_free(oldest->template);
    *oldest = (Place){.template = g_strdup(template), .asked_us = g_get_monotonic_time()};
}

static WsVm *
take(WsPool *pool, const char *template, gboolean is_confined)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&pool->monitor);
    Place *place = find_useful(pool, template);
    WsVm *vm = NULL;
    if (place == NULL) {
        give_place(pool, template);
    } else {
        g_atomic_int_set(&place->is_claimed, TRUE);
        while (place->is_filling)
            g_cond_wait(&pool->monitor.changed, &pool->monitor.mutex);
        g_atomic_int_set(&place->is_claimed, FALSE);
        place->asked_us = g_get_monotonic_time();
        vm = g_steal_pointer(&place->vm);
    }
    fill(pool, template, is_confined);
    return vm;
}

WsVm *
ws_pool_take(WsPool *pool, const char *template, gboolean is_confined)
{
    g_autoptr(WsVm) vm = take(pool, template, is_confined);
    return vm != NULL && !ws_guest_is_lost(vm->guest) ? g_steal_pointer(&vm) : NULL;
}

guint
ws_pool_count_ready(WsPool *pool)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&pool->monitor);
    guint count = 0;
    for (const Place *place = pool->places; place < pool->places + pool->size; place++)
        count += place->vm != NULL;
    return count;
}

void
ws_pool_close(WsPool *pool)
{
    g_cancellable_cancel(pool->closing);
    for (Place *place = pool->places; place < pool->places + pool->size; place++) {
        WsMonitorLock *lock = ws_monitor_lock(&pool->monitor);
        g_atomic_int_set(&place->is_claimed, TRUE);
        while (place->is_filling)
            g_cond_wait(&pool->monitor.changed, &pool->monitor.mutex);
        WsVm *vm = g_steal_pointer(&place->vm);
        ws_monitor_unlock(lock);
        g_clear_pointer(&vm, ws_vm_end);
    }
}
