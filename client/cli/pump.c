#include "client/cli/pump.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "client/cli/print.h"
#include "client/session.h"
#include "common/fd.h"
#include "common/order.h"

#define READ_SIZE (64 * 1024)

static const int relayed_signals[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

typedef struct Pump Pump;

typedef struct {
    Pump *pump;
    int number;
    guint source;
} Relay;

struct Pump {
    const WsPlumbing *plumbing;
    WsSession *session;
    gboolean has_terminal;
    gboolean has_started;
    gboolean has_input;
    guint input_watch;
    Relay relays[G_N_ELEMENTS(relayed_signals)];
    struct termios *cooked; /* the terminal's mode, while it is raw */

    /* Writing may block for any time, and signals must still be passed on, so it has a thread. */
    GThreadPool *writer;
    guint unwritten;

    gboolean is_finished;
    gboolean is_abandoned; /* output that is left is not waited for */
    GPtrArray *notices;
    WsExit ending;
    GError *error;
};

typedef struct {
    Pump *pump;
    int fd;
    GBytes *bytes;
    int failure; /* an errno */
} Chunk;

void
ws_terminal_get_size(guint16 *out_columns, guint16 *out_rows)
{
    struct winsize size = {0};
    for (int fd = 0; fd < 3 && size.ws_col == 0; fd++)
        ioctl(fd, TIOCGWINSZ, &size);
    *out_columns = size.ws_col > 0 ? size.ws_col : 80;
    *out_rows = size.ws_row > 0 ? size.ws_row : 24;
}

static void
abandon(Pump *pump, int signal_number)
{
    pump->is_finished = pump->is_abandoned = TRUE;
    pump->ending = (WsExit){WS_STATUS_SIGNALLED + signal_number, signal_number, FALSE};
}

static gboolean
on_written(gpointer data)
{
    g_autofree Chunk *chunk = data;
    g_autoptr(GBytes) bytes = chunk->bytes;
    Pump *pump = chunk->pump;
    pump->unwritten--;
    ws_session_consumed(pump->session, g_bytes_get_size(bytes));
    if (chunk->failure != 0)
        abandon(pump, SIGPIPE);
    errno = chunk->failure;
    if (chunk->failure != 0 && chunk->failure != EPIPE && pump->error == NULL)
        ws_error_set_errno(&pump->error, "cannot write the command's output");
    return G_SOURCE_REMOVE;
}

static void
write_chunk(gpointer data, gpointer unused)
{
    Chunk *chunk = data;
    if (!ws_fd_write_all(chunk->fd, g_bytes_get_data(chunk->bytes, NULL),
                         g_bytes_get_size(chunk->bytes)))
        chunk->failure = errno;
    g_idle_add_full(G_PRIORITY_DEFAULT, on_written, chunk, NULL);
}

static void
on_output(WsLane lane, GBytes *bytes, gpointer data)
{
    Pump *pump = data;
    GString *capture = pump->plumbing->captures[lane];
    gsize size = g_bytes_get_size(bytes);
    if (capture == NULL) {
        Chunk chunk = {pump, pump->plumbing->fds[lane], g_bytes_ref(bytes), 0};
        pump->unwritten++;
        g_thread_pool_push(pump->writer, g_memdup2(&chunk, sizeof chunk), NULL);
    } else if (capture->len + size <= pump->plumbing->capture_limit) {
        g_string_append_len(capture, g_bytes_get_data(bytes, NULL), (gssize)size);
        ws_session_consumed(pump->session, size);
    } else if (pump->error == NULL) {
        abandon(pump, SIGPIPE);
        ws_error_set(&pump->error, WS_ERROR_FAILED, "the command printed more than %zu bytes",
                     pump->plumbing->capture_limit);
    }
}

static gboolean
on_input(int fd, GIOCondition condition, gpointer data)
{
    Pump *pump = data;
    static char buffer[READ_SIZE];
    gsize room = MIN(ws_session_credit(pump->session), sizeof buffer);
    ssize_t count = room > 0 ? read(fd, buffer, room) : 0;
    if (count > 0) {
        ws_session_write(pump->session, buffer, count);
    } else if (room > 0 && (count == 0 || (errno != EAGAIN && errno != EINTR))) {
        pump->has_input = FALSE;
        ws_session_end_input(pump->session);
    }
    if (pump->has_input && room > 0)
        return G_SOURCE_CONTINUE;
    pump->input_watch = 0;
    return G_SOURCE_REMOVE;
}

static void
make_terminal_raw(Pump *pump)
{
    struct termios mode;
    if (tcgetattr(STDIN_FILENO, &mode) < 0)
        return;
    pump->cooked = g_memdup2(&mode, sizeof mode);
    cfmakeraw(&mode);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &mode);
}

static void
on_credit(gpointer data)
{
    Pump *pump = data;
    if (!pump->has_started && !pump->has_input)
        ws_session_end_input(pump->session);
    if (!pump->has_started && pump->has_terminal)
        make_terminal_raw(pump);
    pump->has_started = TRUE;
    if (pump->has_input && pump->input_watch == 0)
        pump->input_watch =
            g_unix_fd_add(pump->plumbing->fds[WS_LANE_STDIN], G_IO_IN, on_input, pump);
}

/* Once the command has started, they are printed last, when the terminal is sane and its own output
 * is out. */
static void
on_notice(const char *text, gpointer data)
{
    Pump *pump = data;
    if (pump->has_started)
        g_ptr_array_add(pump->notices, g_strdup(text));
    else
        ws_print_notice("", text);
}

static void
on_finished(const WsExit *ending, const GError *error, gpointer data)
{
    Pump *pump = data;
    if (pump->is_finished)
        return;
    pump->is_finished = TRUE;
    if (ending != NULL)
        pump->ending = *ending;
    else
        pump->error = g_error_copy(error);
}

static gboolean
on_signal(gpointer data)
{
    const Relay *relay = data;
    Pump *pump = relay->pump;
    if (relay->number == SIGWINCH) {
        guint16 columns = 0;
        guint16 rows = 0;
        ws_terminal_get_size(&columns, &rows);
        ws_session_resize(pump->session, columns, rows);
    } else if (ws_session_is_running(pump->session)) {
        ws_session_signal(pump->session, relay->number);
    } else {
        abandon(pump, relay->number);
    }
    return G_SOURCE_CONTINUE;
}

static void
clean_up(Pump *pump)
{
    for (gsize i = 0; i < G_N_ELEMENTS(pump->relays); i++)
        g_clear_handle_id(&pump->relays[i].source, g_source_remove);
    g_clear_handle_id(&pump->input_watch, g_source_remove);
    if (pump->cooked != NULL)
        tcsetattr(STDIN_FILENO, TCSADRAIN, pump->cooked);
    g_free(pump->cooked);
    for (guint i = 0; i < pump->notices->len; i++)
        ws_print_notice("", pump->notices->pdata[i]);
    g_ptr_array_unref(pump->notices);
    g_thread_pool_free(pump->writer, TRUE, FALSE);
    ws_session_free(pump->session);
}

gboolean
ws_pump_run(WsCli *cli, const char *name, const WsSessionSpec *spec, const WsPlumbing *plumbing,
            WsExit *out_ending, GError **error)
{
    static const WsSessionHandlers handlers = {on_credit, on_output, on_notice,
                                               .finished = on_finished};
    if (!ws_reference_check(name, error) || ws_cli_connect(cli, error) == NULL)
        return FALSE;
    Pump pump = {.plumbing = plumbing,
                 .has_terminal = spec->has_terminal && plumbing->is_foreground,
                 .has_input = plumbing->fds[WS_LANE_STDIN] >= 0,
                 .notices = g_ptr_array_new_with_free_func(g_free),
                 .writer = g_thread_pool_new(write_chunk, NULL, 1, FALSE, NULL)};
    pump.session = ws_session_open(cli->client, name, spec, &handlers, &pump);
    for (gsize i = 0; plumbing->is_foreground && i < G_N_ELEMENTS(pump.relays); i++) {
        Relay *relay = &pump.relays[i];
        *relay = (Relay){&pump, relayed_signals[i], 0};
        /* As under nohup, or in the background of a script. */
        struct sigaction inherited;
        if (sigaction(relay->number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            relay->source = g_unix_signal_add(relay->number, on_signal, relay);
    }

    while (!pump.is_finished || (pump.unwritten > 0 && !pump.is_abandoned))
        g_main_context_iteration(NULL, TRUE);
    clean_up(&pump);
    *out_ending = pump.ending;
    if (pump.error != NULL)
        g_propagate_error(error, pump.error);
    return pump.error == NULL;
}
