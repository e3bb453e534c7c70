#include "client/session.h"

#include "common/error.h"
#include "common/session-wire.h"

struct WsSession {
    const WsSessionHandlers *handlers; /* NULL once it has finished, or been freed */
    gpointer data;
    char *request;
    GCancellable *connecting;
    SoupWebsocketConnection *connection;
    gboolean has_started;
    gsize credit;
};

static void
session_clear(gpointer data)
{
    WsSession *session = data;
    g_free(session->request);
    g_object_unref(session->connecting);
    g_clear_object(&session->connection);
}

static void
session_unref(WsSession *session)
{
    g_rc_box_release_full(session, session_clear);
}

static gboolean
is_connected(const WsSession *session)
{
    return session->connection != NULL &&
           soup_websocket_connection_get_state(session->connection) == SOUP_WEBSOCKET_STATE_OPEN;
}

static void
finish(WsSession *session, const WsExit *ending, const GError *error)
{
    const WsSessionHandlers *handlers = g_steal_pointer(&session->handlers);
    if (handlers != NULL)
        handlers->finished(ending, error, session->data);
}

static void
receive_note(WsSession *session, GBytes *text)
{
    g_auto(WsNote) note = {0};
    g_autoptr(GError) error = NULL;
    if (!ws_note_parse(text, &note, &error)) {
        finish(session, NULL, error);
    } else if (note.type == WS_NOTE_CREDIT) {
        session->has_started = TRUE;
        session->credit += note.bytes;
        session->handlers->credit(session->data);
    } else if (note.type == WS_NOTE_NOTICE && note.text != NULL) {
        session->handlers->notice(note.text, session->data);
    } else if (note.type == WS_NOTE_EOF && session->handlers->ended != NULL) {
        session->handlers->ended(session->data);
    } else if (note.type == WS_NOTE_READY && session->handlers->ready != NULL) {
        session->handlers->ready(note.text != NULL ? note.text : "", session->data);
    } else if (note.type == WS_NOTE_EXIT) {
        finish(session, &note.ending, NULL);
    } else if (note.type == WS_NOTE_ERROR) {
        finish(session, NULL, note.error);
    }
}

static void
on_message(SoupWebsocketConnection *connection, gint type, GBytes *message, gpointer data)
{
    WsSession *session = data;
    gsize size = 0;
    const guint8 *bytes = g_bytes_get_data(message, &size);
    if (session->handlers != NULL && type == SOUP_WEBSOCKET_DATA_TEXT) {
        receive_note(session, message);
    } else if (session->handlers != NULL && size > 1) {
        g_autoptr(GBytes) output = g_bytes_new_from_bytes(message, 1, size - 1);
        session->handlers->output(bytes[0] == WS_LANE_STDERR ? WS_LANE_STDERR : WS_LANE_STDOUT,
                                  output, session->data);
    }
}

static void
on_closed(SoupWebsocketConnection *connection, gpointer session)
{
    g_autoptr(GError) error = g_error_new(WS_ERROR, WS_ERROR_UNAVAILABLE, "the daemon has ended");
    finish(session, NULL, error);
    g_signal_handlers_disconnect_by_data(connection, session);
    session_unref(session);
}

static void
hang_up(WsSession *session)
{
    if (is_connected(session))
        soup_websocket_connection_close(session->connection, SOUP_WEBSOCKET_CLOSE_NORMAL, NULL);
}

/* The reference that was taken for this call passes to the connection, until that closes. */
static void
on_connected(GObject *unused, GAsyncResult *result, gpointer data)
{
    WsSession *session = data;
    g_autoptr(GError) error = NULL;
    session->connection = ws_client_finish_websocket(result, &error);
    if (session->connection == NULL) {
        finish(session, NULL, error);
        session_unref(session);
        return;
    }
    g_signal_connect(session->connection, "message", G_CALLBACK(on_message), session);
    g_signal_connect(session->connection, "closed", G_CALLBACK(on_closed), session);
    if (session->handlers != NULL)
        soup_websocket_connection_send_text(session->connection, session->request);
    else
        hang_up(session);
}

WsSession *
ws_session_open(WsClient *client, const char *name, const WsSessionSpec *spec,
                const WsSessionHandlers *handlers, gpointer data)
{
    WsSession *session = g_rc_box_new(WsSession);
    *session = (WsSession){.handlers = handlers,
                           .data = data,
                           .request = ws_session_request_format(spec),
                           .connecting = g_cancellable_new()};
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *path = g_strconcat("/v1/sessions/", escaped, NULL);
    ws_client_open_websocket(client, path, session->connecting, on_connected,
                             g_rc_box_acquire(session));
    return session;
}

void
ws_session_free(WsSession *session)
{
    session->handlers = NULL;
    g_cancellable_cancel(session->connecting);
    hang_up(session);
    session_unref(session);
}

gboolean
ws_session_is_running(const WsSession *session)
{
    return session->has_started && session->handlers != NULL && is_connected(session);
}

static void
send_note(WsSession *session, const WsNote *note)
{
    g_autofree char *text = ws_note_format(note);
    if (ws_session_is_running(session))
        soup_websocket_connection_send_text(session->connection, text);
}

void
ws_session_write(WsSession *session, const void *bytes, gsize size)
{
    g_assert(size <= session->credit);
    session->credit -= size;
    g_autoptr(GByteArray) message = g_byte_array_sized_new(size + 1);
    g_byte_array_append(message, &(guint8){WS_LANE_STDIN}, 1);
    g_byte_array_append(message, bytes, size);
    if (size > 0 && ws_session_is_running(session))
        soup_websocket_connection_send_binary(session->connection, message->data, message->len);
}

gsize
ws_session_credit(const WsSession *session)
{
    return ws_session_is_running(session) ? session->credit : 0;
}

void
ws_session_end_input(WsSession *session)
{
    send_note(session, &(WsNote){.type = WS_NOTE_EOF});
}

void
ws_session_consumed(WsSession *session, gsize size)
{
    send_note(session, &(WsNote){.type = WS_NOTE_CREDIT, .bytes = size});
}

void
ws_session_signal(WsSession *session, int number)
{
    send_note(session, &(WsNote){.type = WS_NOTE_SIGNAL, .signal = number});
}

void
ws_session_resize(WsSession *session, guint16 columns, guint16 rows)
{
    send_note(session, &(WsNote){.type = WS_NOTE_RESIZE, .columns = columns, .rows = rows});
}
