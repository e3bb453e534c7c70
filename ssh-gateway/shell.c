#include "ssh-gateway/shell.h"

#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <signal.h>
#include <string.h>

#include "common/units.h"
#include "ssh-gateway/flow.h"

#define MAX_VARIABLES 128

struct WsShell {
    WsFlow flow;
    WsForwards *forwards;
    struct ssh_channel_callbacks_struct callbacks;
    gboolean is_closed;

    WsSessionSpec spec;
    gboolean is_requested;
    gboolean needs_resize;
    sigset_t due_signals;
};

static void
set_variable(WsShell *shell, const char *name, const char *value)
{
    shell->spec.env = g_environ_setenv(shell->spec.env, name, value, TRUE);
}

static int
request(WsShell *shell, WsSessionKind kind, const char *command)
{
    if (shell->is_requested)
        return SSH_ERROR;
    shell->is_requested = TRUE;
    shell->spec.kind = kind;
    shell->spec.argv = g_strdupv((char *[]){(char *)command, NULL});
    shell->flow.has_terminal = shell->spec.has_terminal;
    set_variable(shell, "SSH_CONNECTION", shell->flow.login->ends);
    return SSH_OK;
}

static int
on_shell(ssh_session session, ssh_channel channel, void *shell)
{
    return request(shell, WS_SESSION_SHELL, NULL);
}

static int
on_exec(ssh_session session, ssh_channel channel, const char *command, void *shell)
{
    return request(shell, WS_SESSION_SHELL, command);
}

static int
on_subsystem(ssh_session session, ssh_channel channel, const char *name, void *data)
{
    WsShell *shell = data;
    if (shell->is_requested || strcmp(name, "sftp") != 0)
        return SSH_ERROR;
    /* A terminal would change the bytes. */
    shell->spec.has_terminal = FALSE;
    return request(shell, WS_SESSION_SFTP, NULL);
}

static int
on_variable(ssh_session session, ssh_channel channel, const char *name, const char *value,
            void *data)
{
    WsShell *shell = data;
    if (shell->is_requested || *name == '\0' || strchr(name, '=') != NULL ||
        g_strv_length(shell->spec.env) >= MAX_VARIABLES)
        return SSH_ERROR;
    set_variable(shell, name, value);
    return SSH_OK;
}

static void
on_agent(ssh_session session, ssh_channel channel, void *data)
{
    WsShell *shell = data;
    const char *path = shell->is_requested ? NULL : ws_forwards_offer_agent(shell->forwards);
    if (path != NULL)
        set_variable(shell, "SSH_AUTH_SOCK", path);
}

static int
on_resize(ssh_session session, ssh_channel channel, int columns, int rows, int width, int height,
          void *data)
{
    WsShell *shell = data;
    shell->spec.columns = CLAMP(columns, 0, G_MAXUINT16);
    shell->spec.rows = CLAMP(rows, 0, G_MAXUINT16);
    shell->needs_resize = shell->flow.session != NULL;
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
        set_variable(shell, "TERM", type);
    return on_resize(session, channel, columns, rows, width, height, shell);
}

static void
on_signal(ssh_session session, ssh_channel channel, const char *name, void *shell)
{
    int number = ws_signal_from_name(name);
    if (number != 0)
        sigaddset(&((WsShell *)shell)->due_signals, number);
}

static void
on_close(ssh_session session, ssh_channel channel, void *shell)
{
    ((WsShell *)shell)->is_closed = TRUE;
}

WsShell *
ws_shell_new(ssh_channel channel, WsLogin *login, WsForwards *forwards)
{
    WsShell *shell = g_new(WsShell, 1);
    *shell = (WsShell){
        .flow = ws_flow(login, channel, FALSE),
        .forwards = forwards,
        .spec = {.env = g_new0(char *, 1)},
        /* No callback for data: libssh would open the window again as soon as it had run. */
        .callbacks = {.userdata = shell,
                      .channel_shell_request_function = on_shell,
                      .channel_exec_request_function = on_exec,
                      .channel_subsystem_request_function = on_subsystem,
                      .channel_env_request_function = on_variable,
                      .channel_auth_agent_req_function = on_agent,
                      .channel_pty_request_function = on_terminal,
                      .channel_pty_window_change_function = on_resize,
                      .channel_signal_function = on_signal,
                      .channel_close_function = on_close},
    };
    sigemptyset(&shell->due_signals);
    ssh_callbacks_init(&shell->callbacks);
    ssh_set_channel_callbacks(channel, &shell->callbacks);
    login->shells++;
    return shell;
}

void
ws_shell_free(WsShell *shell)
{
    shell->flow.login->shells--;
    ssh_remove_channel_callbacks(shell->flow.channel, &shell->callbacks);
    ws_flow_clear(&shell->flow);
    ws_session_spec_clear(&shell->spec);
    g_free(shell);
}

/* It waits for the login, so that only that wakes the workspace, and has all to say of it. */
static void
tend_start(WsShell *shell)
{
    WsFlow *flow = &shell->flow;
    WsLogin *login = flow->login;
    if (!shell->is_requested || flow->is_finished)
        return;
    if (login->notices->len > 0)
        ws_flow_tell(flow, login->notices->str);
    g_string_truncate(login->notices, 0);
    if (flow->session == NULL && (login->has_opened || login->end != NULL))
        ws_flow_open(flow, &shell->spec);
}

static void
tend_requests(WsShell *shell)
{
    WsSession *session = shell->flow.session;
    if (session == NULL || !ws_session_is_running(session))
        return;
    if (shell->needs_resize)
        ws_session_resize(session, shell->spec.columns, shell->spec.rows);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&shell->due_signals, number) == 1)
            ws_session_signal(session, number);
    }
    shell->needs_resize = FALSE;
    sigemptyset(&shell->due_signals);
}

gboolean
ws_shell_tend(WsShell *shell)
{
    WsFlow *flow = &shell->flow;
    if (shell->is_closed)
        return FALSE;
    tend_start(shell);
    if (!ws_flow_move_input(flow) || !ws_flow_move_output(flow))
        return FALSE;
    tend_requests(shell);
    if (!flow->is_finished || !g_queue_is_empty(&flow->output))
        return TRUE;
    /* Also for a command that a signal ended: with an exit-signal, OpenSSH would exit with 255. */
    ssh_channel_request_send_exit_status(flow->channel, flow->status);
    ssh_channel_close(flow->channel);
    return FALSE;
}
