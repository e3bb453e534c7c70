#include "guest/server/session.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/cgroup.h"
#include "guest/server/launch.h"

#define READ_SIZE (64 * 1024)

/* The most that a pipe can hold. Output beyond it was written after the command had ended. */
#define MAX_LATE_OUTPUT (1024 * 1024)

#define CGROUP_RETRY_S 60
#define REPEAT_END_MS 200

typedef struct Session Session;

/* The agent's end of stdin, stdout or stderr. With a terminal, the first two are its master. */
typedef struct {
    Session *session;
    WsLane lane;
    int fd;
    guint watch;
    gsize late_bytes;
} Port;

struct Session {
    WsStream *stream; /* NULL once it is closed */
    pid_t pid;        /* 0 once the command has ended */
    char *cgroup;
    gboolean has_terminal;
    int terminal; /* the command's side: were it to close that early, the master would hang up */
    guint timer;
    WsExit ending;
    Port ports[3];

    GByteArray *input; /* not yet written to stdin */
    gboolean input_has_ended;
    guint end_timer;
};

static void pump(Session *session);

static void
close_port(Port *port)
{
    g_clear_handle_id(&port->watch, g_source_remove);
    ws_fd_clear(&port->fd);
}

static gboolean
on_port_ready(int fd, GIOCondition condition, gpointer data)
{
    pump(((Port *)data)->session);
    return G_SOURCE_CONTINUE;
}

static void
watch_port(Port *port, gboolean is_wanted)
{
    if (!is_wanted || port->fd < 0)
        g_clear_handle_id(&port->watch, g_source_remove);
    else if (port->watch == 0)
        port->watch = g_unix_fd_add(port->fd, port->lane == WS_LANE_STDIN ? G_IO_OUT : G_IO_IN,
                                    on_port_ready, port);
}

/* Input that the command does not want is dropped, so that the sender never waits for it. */
static void
pump_input(Session *session)
{
    Port *port = &session->ports[WS_LANE_STDIN];
    GByteArray *input = session->input;
    if (input->len > 0) {
        ssize_t count = port->fd < 0 ? -1 : write(port->fd, input->data, input->len);
        if (count < 0 && port->fd >= 0 && errno != EAGAIN)
            close_port(port);
        guint done = port->fd < 0 ? input->len : (guint)MAX(count, 0);
        g_byte_array_remove_range(input, 0, done);
        ws_stream_consumed(session->stream, done);
    }
    if (input->len == 0 && session->input_has_ended && !session->has_terminal)
        close_port(port);
    watch_port(port, input->len > 0);
}

static gboolean
on_stray_output(int fd, GIOCondition condition, gpointer unused)
{
    char dropped[4096];
    ssize_t count = read(fd, dropped, sizeof dropped);
    if (count > 0 || (count < 0 && errno == EAGAIN))
        return G_SOURCE_CONTINUE;
    close(fd);
    return G_SOURCE_REMOVE;
}

/* Closing a pipe would kill a background process with SIGPIPE the next time that it prints. */
static void
abandon_port(Port *port)
{
    if (!port->session->has_terminal)
        g_unix_fd_add(g_steal_fd(&port->fd), G_IO_IN, on_stray_output, NULL);
    close_port(port);
}

/* One read. Whether it is worth reading again at once. */
static gboolean
pump_output(Port *port)
{
    Session *session = port->session;
    gsize room = MIN(ws_stream_credit(session->stream), READ_SIZE);
    if (port->fd < 0 || room == 0)
        return FALSE;

    static guint8 buffer[READ_SIZE];
    ssize_t count = read(port->fd, buffer, room);
    gboolean is_idle = count < 0 && errno == EAGAIN;
    if (count > 0)
        ws_stream_write(session->stream, port->lane, buffer, count);
    else if (!is_idle)
        close_port(port);
    if (session->pid != 0 || port->fd < 0)
        return FALSE;

    port->late_bytes += MAX(count, 0);
    if (is_idle || port->late_bytes > MAX_LATE_OUTPUT)
        abandon_port(port);
    return TRUE;
}

static gboolean
remove_cgroup(gpointer name)
{
    return ws_cgroup_remove(name) ? G_SOURCE_REMOVE : G_SOURCE_CONTINUE;
}

static void
session_free(Session *session)
{
    for (WsLane lane = 0; lane < 3; lane++)
        close_port(&session->ports[lane]);
    if (session->cgroup != NULL && !ws_cgroup_remove(session->cgroup))
        g_timeout_add_seconds_full(G_PRIORITY_LOW, CGROUP_RETRY_S, remove_cgroup,
                                   g_strdup(session->cgroup), g_free);
    g_clear_handle_id(&session->end_timer, g_source_remove);
    ws_fd_clear(&session->terminal);
    g_free(session->cgroup);
    g_byte_array_unref(session->input);
    g_free(session);
}

/* Moves what can be moved, and ends the session once all is said. */
static void
pump(Session *session)
{
    pump_input(session);
    for (WsLane lane = WS_LANE_STDOUT; lane <= WS_LANE_STDERR; lane++) {
        while (pump_output(&session->ports[lane]))
            continue;
    }
    for (WsLane lane = WS_LANE_STDOUT; lane <= WS_LANE_STDERR; lane++)
        watch_port(&session->ports[lane], ws_stream_credit(session->stream) > 0);

    if (session->pid == 0 && session->ports[WS_LANE_STDOUT].fd < 0 &&
        session->ports[WS_LANE_STDERR].fd < 0) {
        ws_stream_send(session->stream, WS_MESSAGE_EXITED, ws_exit_encode(&session->ending));
        ws_stream_close(session->stream);
        session_free(session);
    }
}

static void
send_signal(const Session *session, int number)
{
    /* For a moment after the fork, the command has no process group yet. */
    if (session->pid != 0 && kill(-session->pid, number) < 0)
        kill(session->pid, number);
}

static void
on_data(WsLane lane, const guint8 *bytes, gsize size, gpointer data)
{
    Session *session = data;
    g_byte_array_append(session->input, bytes, size);
    pump_input(session);
}

/* A shell discards a Ctrl-D that came before it took the terminal over, so one is always kept
 * ready. */
static gboolean
repeat_end(gpointer data)
{
    Session *session = data;
    struct pollfd unread = {.fd = session->terminal, .events = POLLIN};
    if (session->stream != NULL && session->input->len == 0 && poll(&unread, 1, 0) == 0) {
        g_byte_array_append(session->input, (const guint8 *)"\4", 1);
        pump_input(session);
    }
    return G_SOURCE_CONTINUE;
}

static void
on_ended(gpointer data)
{
    Session *session = data;
    /* A terminal has no end, but Ctrl-D gives one. */
    if (session->has_terminal && !session->input_has_ended)
        session->end_timer = g_timeout_add(REPEAT_END_MS, repeat_end, session);
    session->input_has_ended = TRUE;
    pump_input(session);
}

static void
on_message(WsMessageKind kind, GVariant *message, gpointer data)
{
    Session *session = data;
    if (kind == WS_MESSAGE_SIGNAL) {
        send_signal(session, (int)g_variant_get_uint32(message));
    } else if (kind == WS_MESSAGE_RESIZE && session->has_terminal) {
        struct winsize size = {0};
        g_variant_get(message, "(qq)", &size.ws_col, &size.ws_row);
        ioctl(session->ports[WS_LANE_STDOUT].fd, TIOCSWINSZ, &size);
    }
}

static void
on_credit(gsize added, gpointer session)
{
    pump(session);
}

static void
on_closed(gpointer data)
{
    Session *session = data;
    session->stream = NULL;
    send_signal(session, SIGHUP);
    for (WsLane lane = 0; lane < 3; lane++)
        close_port(&session->ports[lane]);
    if (session->pid == 0)
        session_free(session);
}

static gboolean
on_timeout(gpointer data)
{
    Session *session = data;
    session->timer = 0;
    session->ending.timed_out = TRUE;
    ws_cgroup_kill(session->cgroup);
    send_signal(session, SIGKILL);
    return G_SOURCE_REMOVE;
}

static void
on_child_ended(int status, gpointer data)
{
    Session *session = data;
    session->pid = 0;
    g_clear_handle_id(&session->timer, g_source_remove);
    WsExit *ending = &session->ending;
    if (ending->timed_out) {
        ending->status = WS_STATUS_TIMED_OUT;
    } else if (WIFSIGNALED(status)) {
        ending->signal = WTERMSIG(status);
        ending->status = WS_STATUS_SIGNALLED + ending->signal;
    } else {
        ending->status = WEXITSTATUS(status);
    }
    if (session->stream != NULL)
        pump(session);
    else
        session_free(session);
}

static gboolean
open_pipes(Session *session, int child_fds[3], GError **error)
{
    for (WsLane lane = 0; lane < 3; lane++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return ws_fail_errno(error, "cannot make a pipe");
        child_fds[lane] = ends[lane != WS_LANE_STDIN];
        session->ports[lane].fd = ends[lane == WS_LANE_STDIN];
        ws_fd_set_nonblocking(session->ports[lane].fd);
    }
    return TRUE;
}

static gboolean
open_terminal(Session *session, const WsSessionSpec *spec, int child_fds[3], GError **error)
{
    struct winsize size = {.ws_col = spec->columns, .ws_row = spec->rows};
    int master = -1;
    if (openpty(&master, &session->terminal, NULL, NULL, &size) < 0)
        return ws_fail_errno(error, "cannot open a terminal");
    ws_fd_set_nonblocking(master);
    session->ports[WS_LANE_STDIN].fd = master;
    session->ports[WS_LANE_STDOUT].fd = dup(master);
    for (int i = 0; i < 3; i++)
        child_fds[i] = dup(session->terminal);
    return TRUE;
}

static gboolean
start_command(Session *session, const WsSessionSpec *spec, WsContainer *container, GError **error)
{
    int fds[3] = {-1, -1, -1};
    gboolean is_open = spec->has_terminal ? open_terminal(session, spec, fds, error)
                                          : open_pipes(session, fds, error);
    session->pid = is_open ? ws_container_fork(container, &session->cgroup, error) : -1;
    if (session->pid == 0)
        ws_launch(spec, container, fds);
    for (int i = 0; i < 3; i++)
        ws_fd_clear(&fds[i]);
    return session->pid > 0;
}

gboolean
ws_session_start(const WsSessionSpec *spec, WsStream *stream, WsContainer *container,
                 WsChildren *children, GError **error)
{
    static const WsStreamHandlers handlers = {on_data, on_ended, on_message, on_credit, on_closed};
    Session *session = g_new0(Session, 1);
    session->stream = stream;
    session->has_terminal = spec->has_terminal;
    session->terminal = -1;
    session->input = g_byte_array_new();
    for (WsLane lane = 0; lane < 3; lane++)
        session->ports[lane] = (Port){.session = session, .lane = lane, .fd = -1};
    if (!start_command(session, spec, container, error)) {
        session_free(session);
        return FALSE;
    }

    ws_children_watch(children, session->pid, on_child_ended, session);
    ws_stream_set_handlers(stream, &handlers, session);
    if (spec->timeout_ms > 0)
        session->timer = g_timeout_add(spec->timeout_ms, on_timeout, session);
    pump(session);
    return TRUE;
}
