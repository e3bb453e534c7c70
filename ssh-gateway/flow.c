#include "ssh-gateway/flow.h"

#include <string.h>

#include "common/error.h"
#include "common/text.h"

/* Several times the window that libssh grants, but does not enforce. */
#define MAX_UNREAD_INPUT (8 * 1024 * 1024)
#define MAX_COMPLAINT 1024

/* The workspace may have to boot first. */
#define OPEN_TIMEOUT_S 300

#define OWN_PREFIX "workspace: "
#define TOO_OLD "the agent is too old to forward; stop and start the workspace"

typedef struct {
    WsLane lane;
    GBytes *bytes;
    gsize sent;
    gboolean is_own; /* not the session's, so it earns no credit */
} Chunk;

static void
chunk_free(gpointer data)
{
    Chunk *chunk = data;
    g_bytes_unref(chunk->bytes);
    g_free(chunk);
}

WsFlow
ws_flow(WsLogin *login, ssh_channel channel, gboolean is_socket)
{
    return (WsFlow){.login = login,
                    .channel = channel,
                    .is_socket = is_socket,
                    .complaint = g_string_new(NULL),
                    .input = g_byte_array_new()};
}

void
ws_flow_clear(WsFlow *flow)
{
    g_clear_pointer(&flow->session, ws_session_free);
    g_clear_pointer(&flow->channel, ssh_channel_free);
    g_free(flow->ready);
    g_string_free(flow->complaint, TRUE);
    g_byte_array_unref(flow->input);
    g_queue_clear_full(&flow->output, chunk_free);
}

static void
ask_for_tending(gpointer data)
{
    ws_login_ask_for_tending(((WsFlow *)data)->login);
}

static void
queue_chunk(WsFlow *flow, Chunk chunk)
{
    gsize size = 0;
    const char *bytes = g_bytes_get_data(chunk.bytes, &size);
    if (flow->is_socket && chunk.lane == WS_LANE_STDERR) {
        ws_text_append_tail(flow->complaint, bytes, size, MAX_COMPLAINT);
    } else {
        g_bytes_ref(chunk.bytes);
        g_queue_push_tail(&flow->output, g_memdup2(&chunk, sizeof chunk));
    }
    ask_for_tending(flow);
}

static void
on_output(WsLane lane, GBytes *bytes, gpointer flow)
{
    queue_chunk(flow, (Chunk){lane, bytes, .is_own = FALSE});
}

void
ws_flow_tell(WsFlow *flow, const char *text)
{
    g_autofree char *safe = ws_text_escape_block(text, -1);
    GString *line = g_string_append_c(g_string_new(safe), '\n');
    g_string_replace(line, "\n", flow->has_terminal ? "\r\n" : "\n", 0);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(line);
    queue_chunk(flow, (Chunk){WS_LANE_STDERR, bytes, .is_own = TRUE});
}

void
ws_flow_fail(WsFlow *flow, const char *reason)
{
    g_autofree char *text = g_strconcat(OWN_PREFIX, reason, NULL);
    flow->is_finished = TRUE;
    flow->status = WS_STATUS_OWN_FAILURE;
    ws_flow_tell(flow, text);
}

static void
on_notice(const char *text, gpointer flow)
{
    ws_flow_tell(flow, text);
}

static void
on_finished(const WsExit *ending, const GError *error, gpointer data)
{
    WsFlow *flow = data;
    if (ending == NULL) {
        ws_flow_fail(flow, error->message);
        return;
    }
    flow->is_finished = TRUE;
    flow->status = ending->status;
    /* Only an agent that knows no sockets yet ends one as a command that could not be run. */
    if (flow->is_socket && flow->status == WS_STATUS_OWN_FAILURE && flow->ready == NULL) {
        g_string_assign(flow->complaint, TOO_OLD);
        if (flow->login->shells == 0)
            ws_login_end(flow->login, TOO_OLD);
        else
            ws_login_notify(flow->login, OWN_PREFIX TOO_OLD);
    }
    ask_for_tending(flow);
}

static void
on_ended(gpointer data)
{
    WsFlow *flow = data;
    flow->has_output_ended = TRUE;
    ask_for_tending(flow);
}

static void
on_ready(const char *text, gpointer data)
{
    WsFlow *flow = data;
    if (flow->ready == NULL)
        flow->ready = g_strdup(text);
    ask_for_tending(flow);
}

void
ws_flow_open(WsFlow *flow, const WsSessionSpec *spec)
{
    static const WsSessionHandlers handlers = {ask_for_tending, on_output, on_notice,
                                               on_finished,     on_ended,  on_ready};
    const WsLogin *login = flow->login;
    if (login->end != NULL)
        ws_flow_fail(flow, login->end);
    else
        flow->session = ws_session_open(login->client, login->workspace, spec, &handlers, flow);
}

static gboolean
on_overdue(gpointer is_overdue)
{
    *(gboolean *)is_overdue = TRUE;
    return G_SOURCE_CONTINUE;
}

/* The source that calls libssh is being dispatched, and so is left out of this loop. */
gboolean
ws_flow_open_now(WsFlow *flow, const WsSessionSpec *spec, GError **error)
{
    ws_flow_open(flow, spec);
    gboolean is_overdue = FALSE;
    guint timer = g_timeout_add_seconds(OPEN_TIMEOUT_S, on_overdue, &is_overdue);
    while (flow->ready == NULL && !flow->is_finished && !is_overdue)
        g_main_context_iteration(NULL, TRUE);
    g_source_remove(timer);
    if (flow->ready != NULL)
        return TRUE;
    g_autofree char *reason = ws_text_last_lines(flow->complaint->str, 1);
    return ws_fail(error, WS_ERROR_UNAVAILABLE, "%s",
                   is_overdue
                       ? "the workspace did not answer"
                       : reason + (g_str_has_prefix(reason, OWN_PREFIX) ? strlen(OWN_PREFIX) : 0));
}

/* Each read from libssh opens the window in full, however little it takes. So all is taken at once,
 * and only when the last lot has been passed on. */
gboolean
ws_flow_move_input(WsFlow *flow)
{
    GByteArray *input = flow->input;
    for (;;) {
        int waiting = ssh_channel_poll(flow->channel, FALSE);
        if (waiting == SSH_ERROR || waiting > MAX_UNREAD_INPUT ||
            ssh_channel_poll(flow->channel, TRUE) > 0)
            return FALSE;
        if (flow->session == NULL || !ws_session_is_running(flow->session))
            return TRUE;
        if (input->len == 0 && waiting > 0) {
            g_byte_array_set_size(input, waiting);
            int count = ssh_channel_read_nonblocking(flow->channel, input->data, waiting, FALSE);
            g_byte_array_set_size(input, MAX(count, 0));
        }
        if (input->len == 0 && waiting == SSH_EOF && !flow->has_ended_input) {
            flow->has_ended_input = TRUE;
            ws_session_end_input(flow->session);
        }
        guint count = MIN(input->len, ws_session_credit(flow->session));
        if (count == 0)
            return TRUE;
        ws_session_write(flow->session, input->data, count);
        g_byte_array_remove_range(input, 0, count);
    }
}

static void
pass_on(WsFlow *flow, Chunk *chunk, gsize count)
{
    chunk->sent += count;
    if (!chunk->is_own)
        ws_session_consumed(flow->session, count);
    if (chunk->sent == g_bytes_get_size(chunk->bytes))
        chunk_free(g_queue_pop_head(&flow->output));
}

/* Stays within the peer's window, and gives libssh nothing while it still holds earlier data. */
gboolean
ws_flow_move_output(WsFlow *flow)
{
    ssh_session session = ssh_channel_get_session(flow->channel);
    for (Chunk *chunk; (chunk = g_queue_peek_head(&flow->output)) != NULL;) {
        gsize size = 0;
        const guint8 *bytes = g_bytes_get_data(chunk->bytes, &size);
        guint32 room = MIN(size - chunk->sent, ssh_channel_window_size(flow->channel));
        if (room == 0 || (ssh_get_status(session) & SSH_WRITE_PENDING) != 0)
            return TRUE;
        int count = chunk->lane == WS_LANE_STDERR
                        ? ssh_channel_write_stderr(flow->channel, bytes + chunk->sent, room)
                        : ssh_channel_write(flow->channel, bytes + chunk->sent, room);
        if (count <= 0)
            return count == 0;
        pass_on(flow, chunk, count);
    }
    return TRUE;
}

gboolean
ws_flow_skip_output(WsFlow *flow)
{
    Chunk *chunk = g_queue_peek_head(&flow->output);
    if (chunk != NULL)
        pass_on(flow, chunk, g_bytes_get_size(chunk->bytes) - chunk->sent);
    return chunk != NULL;
}
