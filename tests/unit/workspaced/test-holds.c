#include "tests/unit/unit.h"
#include "workspaced/core/holds.h"

#define WRITERS 4
#define COLLECTIONS 50

typedef struct {
    WsHolds holds;
    gint writing; /* these two are atomic */
    gint is_over;
} Store;

static gpointer
write_until_over(gpointer data)
{
    Store *store = data;
    while (!g_atomic_int_get(&store->is_over)) {
        G_GNUC_UNUSED g_autoptr(WsHold) hold = ws_hold_take(&store->holds, NULL, NULL);
        g_atomic_int_inc(&store->writing);
        g_usleep(200);
        g_atomic_int_add(&store->writing, -1);
    }
    return NULL;
}

static void
writers_that_overlap_neither_starve_nor_meet_the_collector(void **state)
{
    Store store = {0};
    GThread *threads[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        threads[i] = g_thread_new("writer", write_until_over, &store);
    int met = 0;
    for (int i = 0; i < COLLECTIONS; i++) {
        while (g_atomic_int_get(&store.writing) == 0)
            g_thread_yield();
        G_GNUC_UNUSED g_autoptr(WsShutOut) shut_out = ws_holds_close(&store.holds, NULL, NULL);
        g_usleep(300);
        met += g_atomic_int_get(&store.writing);
    }
    g_atomic_int_set(&store.is_over, TRUE);
    for (int i = 0; i < WRITERS; i++)
        g_thread_join(threads[i]);
    assert_int_equal(met, 0);
}

static gpointer
collect(gpointer holds)
{
    ws_shut_out_free(ws_holds_close(holds, NULL, NULL));
    return NULL;
}

static gboolean
is_closed(WsHolds *holds)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&holds->monitor);
    return holds->is_closed;
}

static void
a_long_hold_does_not_keep_other_writers_out(void **state)
{
    WsHolds holds = {0};
    WsHold *slow = ws_hold_take(&holds, NULL, NULL);
    GThread *collector = g_thread_new("collector", collect, &holds);
    while (!is_closed(&holds))
        g_thread_yield();
    WsHold *quick = ws_hold_take(&holds, NULL, NULL);
    assert_non_null(quick);
    ws_hold_free(quick);
    ws_hold_free(slow);
    g_thread_join(collector);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_that_overlap_neither_starve_nor_meet_the_collector),
        cmocka_unit_test(a_long_hold_does_not_keep_other_writers_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
