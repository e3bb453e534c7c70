#include "guest/server/session.h"

#include "guest/server/run.h"

static gsize
get_room(gpointer stream)
{
    return ws_stream_credit(stream);
}

static void
on_output(WsLane lane, const guint8 *bytes, gsize size, gpointer stream)
{
    ws_stream_write(stream, lane, bytes, size);
}

static void
on_consumed(gsize size, gpointer stream)
{
    ws_stream_consumed(stream, size);
}

static void
on_exited(const WsExit *ending, gpointer stream)
{
    ws_stream_send(stream, WS_MESSAGE_EXITED, ws_exit_encode(ending));
    ws_stream_close(stream);
}

static void
on_data(WsLane lane, const guint8 *bytes, gsize size, gpointer run)
{
    ws_run_write(run, bytes, size);
}

static void
on_ended(gpointer run)
{
    ws_run_end_input(run);
}

static void
on_message(WsMessageKind kind, GVariant *message, gpointer run)
{
    if (kind == WS_MESSAGE_SIGNAL) {
        ws_run_signal(run, (int)g_variant_get_uint32(message));
    } else if (kind == WS_MESSAGE_RESIZE) {
        guint16 columns = 0;
        guint16 rows = 0;
        g_variant_get(message, "(qq)", &columns, &rows);
        ws_run_resize(run, columns, rows);
    }
}

static void
on_credit(gsize added, gpointer run)
{
    ws_run_resume(run);
}

static void
on_closed(gpointer run)
{
    ws_run_hang_up(run);
}

gboolean
ws_session_start(const WsSessionSpec *spec, WsStream *stream, WsContainer *container,
                 WsChildren *children, GError **error)
{
    static const WsRunHandlers from_run = {get_room, on_output, on_consumed, on_exited};
    static const WsStreamHandlers from_host = {on_data, on_ended, on_message, on_credit, on_closed};
    WsRun *run = ws_run_start(spec, -1, container, children, &from_run, stream, error);
    if (run != NULL)
        ws_stream_set_handlers(stream, &from_host, run);
    return run != NULL;
}
