#include "tests/unit/unit.h"
#include "workspaced/core/queue.h"

typedef struct {
    WsQueue *queue;
    GString *served;
    char name;
    WsPlace place;
    GCancellable *cancellable;
    GThread *thread;
    guint position;
} Waiter;

static gpointer
wait_in_line(gpointer data)
{
    Waiter *waiter = data;
    g_autoptr(WsTicket) ticket =
        ws_queue_enter(waiter->queue, waiter->place, waiter->cancellable, NULL);
    if (ticket != NULL)
        g_string_append_c(waiter->served, waiter->name);
    return NULL;
}

static gboolean
has_joined(gpointer data)
{
    const Waiter *waiter = data;
    return waiter->queue->tickets.length == waiter->position;
}

static void
line_up(Waiter *waiter)
{
    waiter->cancellable = g_cancellable_new();
    waiter->thread = g_thread_new("waiter", wait_in_line, waiter);
    if (waiter->position != 0)
        ws_monitor_await(&waiter->queue->monitor, has_joined, waiter, WS_FOREVER, NULL, NULL);
}

static void
finish(Waiter *waiter)
{
    g_thread_join(waiter->thread);
    g_object_unref(waiter->cancellable);
}

static void
turns_come_in_order_and_urgency_cancels_only_who_yields(void **state)
{
    WsQueue queue = {0};
    g_autoptr(GString) served = g_string_new(NULL);
    g_autoptr(GCancellable) first = g_cancellable_new();
    WsTicket *ticket = ws_queue_enter(&queue, WS_PLACE_FIRM, first, NULL);
    Waiter a = {&queue, served, 'a', WS_PLACE_FIRM, .position = 2};
    Waiter b = {&queue, served, 'b', WS_PLACE_YIELDING, .position = 3};
    Waiter c = {&queue, served, 'c', WS_PLACE_URGENT, .position = 0};
    Waiter d = {&queue, served, 'd', WS_PLACE_YIELDING, .position = 4};
    line_up(&a);
    line_up(&b);
    line_up(&c);
    finish(&b);
    line_up(&d);
    assert_false(g_cancellable_is_cancelled(first));

    ws_ticket_yield(ticket, first);
    assert_true(g_cancellable_is_cancelled(first));
    ws_ticket_free(ticket);
    finish(&a);
    finish(&c);
    finish(&d);
    assert_string_equal(served->str, "acd");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turns_come_in_order_and_urgency_cancels_only_who_yields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
