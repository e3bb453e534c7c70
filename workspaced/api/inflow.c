#include "workspaced/api/inflow.h"

#include "common/error.h"
#include "workspaced/api/doorstep.h"
#include "workspaced/threads.h"

#define MAX_HELD (512 * 1024)

struct WsInflow {
    GCancellable *cancellable;
    guint64 announced;
    gboolean is_chunked;

    /* The main loop's. */
    SoupServerMessage *message;
    gboolean is_over;

    WsMonitor monitor;
    GByteArray *held;
    gboolean is_paused;
    gboolean has_ended;
    gboolean is_cut;
};

static void
on_chunk(SoupServerMessage *message, GBytes *chunk, gpointer data)
{
    WsInflow *inflow = data;
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&inflow->monitor);
    g_byte_array_append(inflow->held, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
    inflow->is_paused = inflow->held->len >= MAX_HELD;
    if (inflow->is_paused)
        soup_server_message_pause(message);
}

static void
on_body(SoupServerMessage *message, gpointer data)
{
    WsInflow *inflow = data;
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&inflow->monitor);
    inflow->has_ended = inflow->is_paused = TRUE;
    soup_server_message_pause(message);
    /* libsoup 3.2 takes a connection that ends between two chunks for the end of the body. */
    inflow->is_cut = inflow->is_chunked && ws_doorstep_has_ended(message);
}

static void
on_finished(SoupServerMessage *message, gpointer data)
{
    ((WsInflow *)data)->is_over = TRUE;
}

WsInflow *
ws_inflow_new(SoupServerMessage *message, GCancellable *cancellable)
{
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(message);
    WsInflow *inflow = g_new(WsInflow, 1);
    *inflow = (WsInflow){
        .cancellable = g_object_ref(cancellable),
        .announced = soup_message_headers_get_content_length(headers),
        .is_chunked = soup_message_headers_get_encoding(headers) == SOUP_ENCODING_CHUNKED,
        .message = g_object_ref(message),
        .held = g_byte_array_new(),
        .is_paused = TRUE,
    };
    soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
    g_signal_connect(message, "got-chunk", G_CALLBACK(on_chunk), inflow);
    g_signal_connect(message, "got-body", G_CALLBACK(on_body), inflow);
    g_signal_connect(message, "finished", G_CALLBACK(on_finished), inflow);
    return inflow;
}

void
ws_inflow_free(WsInflow *inflow)
{
    g_signal_handlers_disconnect_by_data(inflow->message, inflow);
    if (inflow->is_paused && !inflow->is_over)
        soup_server_message_unpause(inflow->message);
    g_object_unref(inflow->message);
    g_object_unref(inflow->cancellable);
    g_byte_array_unref(inflow->held);
    ws_monitor_clear(&inflow->monitor);
    g_free(inflow);
}

guint64
ws_inflow_announced(const WsInflow *inflow)
{
    return inflow->announced;
}

static void
resume(gpointer data)
{
    WsInflow *inflow = data;
    if (!inflow->is_over && !inflow->has_ended)
        soup_server_message_unpause(inflow->message);
}

static gboolean
has_news(gpointer data)
{
    WsInflow *inflow = data;
    if (inflow->held->len > 0 || inflow->has_ended)
        return TRUE;
    if (inflow->is_paused)
        ws_post_to_main(resume, inflow);
    inflow->is_paused = FALSE;
    return FALSE;
}

GBytes *
ws_inflow_next(WsInflow *inflow, GError **error)
{
    if (!ws_monitor_await(&inflow->monitor, has_news, inflow, WS_FOREVER, inflow->cancellable,
                          error))
        return NULL;
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&inflow->monitor);
    if (inflow->is_cut)
        return ws_fail_null(error, WS_ERROR_CANCELLED,
                            "the connection was shut down, so the body may not be whole");
    GBytes *piece = g_byte_array_free_to_bytes(inflow->held);
    inflow->held = g_byte_array_new();
    return piece;
}
