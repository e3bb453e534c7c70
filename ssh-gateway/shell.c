#include "ssh-gateway/shell.h"

#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <string.h>

#include "client/session.h"
#include "common/order.h"
#include "common/text.h"
#include "common/units.h"

/* Several times the window that libssh grants, but does not enforce. */
#define MAX_UNREAD_INPUT (8 * 1024 * 1024)
#define MAX_VARIABLES 128

typedef struct {
    WsLane lane;
    GBytes *bytes;
    gsize sent;
    gboolean is_own; /* not the command's, so it earns no credit */
} Chunk;

struct WsShell {
    const WsLogin *login;
    ssh_channel channel;
    struct ssh_channel_callbacks_struct callbacks;
    gboolean is_closed;

    WsSessionSpec spec;
    gboolean is_requested;
    WsSession *session;
    gboolean needs_resize;
    int due_signal;

    GByteArray *input;
    gboolean has_ended_input;
    GQueue output; /* of Chunks; bounded by the session's window */
    gboolean is_finished;
    int status;
};

static void
chunk_free(gpointer data)
{
    Chunk *chunk = data;
    g_bytes_unref(chunk->bytes);
    g_free(chunk);
}

static void
ask_for_tending(gpointer data)
{
    g_source_set_ready_time(((WsShell *)data)->login->tender, 0);
}

static void
queue_chunk(WsShell *shell, Chunk chunk)
{
    g_bytes_ref(chunk.bytes);
    g_queue_push_tail(&shell->output, g_memdup2(&chunk, sizeof chunk));
    ask_for_tending(shell);
}

static void
on_output(WsLane lane, GBytes *bytes, gpointer shell)
{
    queue_chunk(shell, (Chunk){lane, bytes, .is_own = FALSE});
}

static void
on_notice(const char *text, gpointer data)
{
    WsShell *shell = data;
    g_autofree char *safe = ws_text_escape_block(text, -1);
    GString *line = g_string_append_c(g_string_new(safe), '\n');
    g_string_replace(line, "\n", shell->spec.has_terminal ? "\r\n" : "\n", 0);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(line);
    queue_chunk(shell, (Chunk){WS_LANE_STDERR, bytes, .is_own = TRUE});
}

static void
on_finished(const WsExit *ending, const GError *error, gpointer data)
{
    WsShell *shell = data;
    shell->is_finished = TRUE;
    shell->status = ending != NULL ? ending->status : WS_STATUS_OWN_FAILURE;
    g_autofree char *text = error != NULL ? g_strconcat("workspace: ", error->message, NULL) : NULL;
    if (text != NULL)
        on_notice(text, shell);
    ask_for_tending(shell);
}

static int
start(WsShell *shell, const char *command)
{
    static const WsSessionHandlers handlers = {ask_for_tending, on_output, on_notice, on_finished,
                                               NULL};
    if (shell->is_requested)
        return SSH_ERROR;
    shell->is_requested = TRUE;
    const WsLogin *login = shell->login;
    shell->spec.argv = g_strdupv((char *[]){(char *)command, NULL});
    shell->spec.env = g_environ_setenv(shell->spec.env, "SSH_CONNECTION", login->ends, TRUE);
    g_autoptr(GError) error = NULL;
    if (ws_name_check(login->workspace, &error))
        shell->session =
            ws_session_open(login->client, login->workspace, &shell->spec, &handlers, shell);
    else
        on_finished(NULL, error, shell);
    return SSH_OK;
}

static int
on_shell(ssh_session session, ssh_channel channel, void *shell)
{
    return start(shell, NULL);
}

static int
on_exec(ssh_session session, ssh_channel channel, const char *command, void *shell)
{
    return start(shell, command);
}

static int
on_variable(ssh_session session, ssh_channel channel, const char *name, const char *value,
            void *data)
{
    WsShell *shell = data;
    if (shell->is_requested || *name == '\0' || strchr(name, '=') != NULL ||
        g_strv_length(shell->spec.env) >= MAX_VARIABLES)
        return SSH_ERROR;
    shell->spec.env = g_environ_setenv(shell->spec.env, name, value, TRUE);
    return SSH_OK;
}

static int
on_resize(ssh_session session, ssh_channel channel, int columns, int rows, int width, int height,
          void *data)
{
    WsShell *shell = data;
    shell->spec.columns = CLAMP(columns, 0, G_MAXUINT16);
    shell->spec.rows = CLAMP(rows, 0, G_MAXUINT16);
    shell->needs_resize = shell->is_requested;
    return SSH_OK;
}

static int
on_terminal(ssh_session session, ssh_channel channel, const char *type, int columns, int rows,
            int width, int height, void *data)
{
    WsShell *shell = data;
    if (shell->is_requested)
        return SSH_ERROR;
    shell->spec.has_terminal = TRUE;
    if (*type != '\0')
        shell->spec.env = g_environ_setenv(shell->spec.env, "TERM", type, TRUE);
    return on_resize(session, channel, columns, rows, width, height, shell);
}

static void
on_signal(ssh_session session, ssh_channel channel, const char *name, void *shell)
{
    ((WsShell *)shell)->due_signal = ws_signal_from_name(name);
}

static void
on_close(ssh_session session, ssh_channel channel, void *shell)
{
    ((WsShell *)shell)->is_closed = TRUE;
}

WsShell *
ws_shell_new(ssh_channel channel, const WsLogin *login)
{
    WsShell *shell = g_new(WsShell, 1);
    *shell = (WsShell){
        .login = login,
        .channel = channel,
        .spec = {.kind = WS_SESSION_SHELL, .env = g_new0(char *, 1)},
        .input = g_byte_array_new(),
        /* No callback for data: libssh would open the window again as soon as it had run. */
        .callbacks = {.userdata = shell,
                      .channel_shell_request_function = on_shell,
                      .channel_exec_request_function = on_exec,
                      .channel_env_request_function = on_variable,
                      .channel_pty_request_function = on_terminal,
                      .channel_pty_window_change_function = on_resize,
                      .channel_signal_function = on_signal,
                      .channel_close_function = on_close},
    };
    ssh_callbacks_init(&shell->callbacks);
    ssh_set_channel_callbacks(channel, &shell->callbacks);
    return shell;
}

void
ws_shell_free(WsShell *shell)
{
    ssh_remove_channel_callbacks(shell->channel, &shell->callbacks);
    ssh_channel_free(shell->channel);
    g_clear_pointer(&shell->session, ws_session_free);
    ws_session_spec_clear(&shell->spec);
    g_byte_array_unref(shell->input);
    g_queue_clear_full(&shell->output, chunk_free);
    g_free(shell);
}

/* Each read from libssh opens the window in full, however little it takes. So all is taken at once,
 * and only when the last lot has been passed on. */
static gboolean
tend_input(WsShell *shell)
{
    GByteArray *input = shell->input;
    for (;;) {
        int waiting = ssh_channel_poll(shell->channel, FALSE);
        if (waiting == SSH_ERROR || waiting > MAX_UNREAD_INPUT ||
            ssh_channel_poll(shell->channel, TRUE) > 0)
            return FALSE;
        if (shell->session == NULL || !ws_session_is_running(shell->session))
            return TRUE;
        if (input->len == 0 && waiting > 0) {
            g_byte_array_set_size(input, waiting);
            int count = ssh_channel_read_nonblocking(shell->channel, input->data, waiting, FALSE);
            g_byte_array_set_size(input, MAX(count, 0));
        }
        if (input->len == 0 && waiting == SSH_EOF && !shell->has_ended_input) {
            shell->has_ended_input = TRUE;
            ws_session_end_input(shell->session);
        }
        guint count = MIN(input->len, ws_session_credit(shell->session));
        if (count == 0)
            return TRUE;
        ws_session_write(shell->session, input->data, count);
        g_byte_array_remove_range(input, 0, count);
    }
}

static void
tend_requests(WsShell *shell)
{
    if (shell->session == NULL || !ws_session_is_running(shell->session))
        return;
    if (shell->needs_resize)
        ws_session_resize(shell->session, shell->spec.columns, shell->spec.rows);
    if (shell->due_signal != 0)
        ws_session_signal(shell->session, shell->due_signal);
    shell->needs_resize = FALSE;
    shell->due_signal = 0;
}

/* Stays within the peer's window, and gives libssh nothing while it still holds earlier data. */
static gboolean
tend_output(WsShell *shell)
{
    ssh_session session = ssh_channel_get_session(shell->channel);
    for (Chunk *chunk; (chunk = g_queue_peek_head(&shell->output)) != NULL;) {
        gsize size = 0;
        const guint8 *bytes = g_bytes_get_data(chunk->bytes, &size);
        guint32 room = MIN(size - chunk->sent, ssh_channel_window_size(shell->channel));
        if (room == 0 || (ssh_get_status(session) & SSH_WRITE_PENDING) != 0)
            return TRUE;
        int count = chunk->lane == WS_LANE_STDERR
                        ? ssh_channel_write_stderr(shell->channel, bytes + chunk->sent, room)
                        : ssh_channel_write(shell->channel, bytes + chunk->sent, room);
        if (count <= 0)
            return count == 0;
        chunk->sent += count;
        if (!chunk->is_own)
            ws_session_consumed(shell->session, count);
        if (chunk->sent == size)
            chunk_free(g_queue_pop_head(&shell->output));
    }
    return TRUE;
}

gboolean
ws_shell_tend(WsShell *shell)
{
    if (shell->is_closed || !tend_input(shell) || !tend_output(shell))
        return FALSE;
    tend_requests(shell);
    if (!shell->is_finished || !g_queue_is_empty(&shell->output))
        return TRUE;
    /* Also for a command that a signal ended: with an exit-signal, OpenSSH would exit with 255. */
    ssh_channel_request_send_exit_status(shell->channel, shell->status);
    ssh_channel_close(shell->channel);
    return FALSE;
}
