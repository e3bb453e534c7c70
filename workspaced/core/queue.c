#include "workspaced/core/queue.h"

struct WsTicket {
    WsQueue *queue;
    gboolean is_urgent;
    GCancellable *yielding; /* or NULL */
};

static gboolean
is_first(gpointer data)
{
    WsTicket *ticket = data;
    return g_queue_peek_head(&ticket->queue->tickets) == ticket;
}

/* Gives the cancellables of the yielding tickets that are ahead. */
static GPtrArray *
join(WsTicket *ticket)
{
    GPtrArray *ahead = g_ptr_array_new_with_free_func(g_object_unref);
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&ticket->queue->monitor);
    for (const GList *link = ticket->queue->tickets.head; link != NULL; link = link->next) {
        const WsTicket *other = link->data;
        if (other->yielding != NULL)
            g_ptr_array_add(ahead, g_object_ref(other->yielding));
    }
    g_queue_push_tail(&ticket->queue->tickets, ticket);
    return ahead;
}

WsTicket *
ws_queue_enter(WsQueue *queue, WsPlace place, GCancellable *cancellable, GError **error)
{
    g_autoptr(WsTicket) ticket = g_new(WsTicket, 1);
    *ticket = (WsTicket){queue, place == WS_PLACE_URGENT,
                         place == WS_PLACE_YIELDING ? cancellable : NULL};
    g_autoptr(GPtrArray) ahead = join(ticket);
    for (guint i = 0; ticket->is_urgent && i < ahead->len; i++)
        g_cancellable_cancel(ahead->pdata[i]);
    if (!ws_monitor_await(&queue->monitor, is_first, ticket, WS_FOREVER, cancellable, error))
        return NULL;
    return g_steal_pointer(&ticket);
}

void
ws_ticket_free(WsTicket *ticket)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&ticket->queue->monitor);
    g_queue_remove(&ticket->queue->tickets, ticket);
    g_free(ticket);
}

void
ws_ticket_yield(WsTicket *ticket, GCancellable *cancellable)
{
    WsMonitorLock *lock = ws_monitor_lock(&ticket->queue->monitor);
    ticket->yielding = cancellable;
    gboolean is_pressed = FALSE;
    for (const GList *link = ticket->queue->tickets.head->next; link != NULL; link = link->next)
        is_pressed |= ((const WsTicket *)link->data)->is_urgent;
    ws_monitor_unlock(lock);
    if (is_pressed)
        g_cancellable_cancel(cancellable);
}

gboolean
ws_queue_may_stall(WsQueue *queue)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&queue->monitor);
    const WsTicket *holder = g_queue_peek_head(&queue->tickets);
    return holder != NULL && holder->yielding != NULL;
}
