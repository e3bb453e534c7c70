#include "client/cli/job-input.h"

#include <glib-unix.h>
#include <poll.h>
#include <stdlib.h>
#include <termios.h>

#include "client/cli/print.h"
#include "client/cli/pump.h"
#include "common/fd.h"
#include "common/job.h"

#define LEAVE_KEY '\x1d' /* Ctrl-] */

typedef struct {
    WsServer *server;
    char *path;
    gboolean is_raw;
    gboolean passes_end;
    GThreadPool *sender; /* one thread, so that a job that does not read cannot hold up Ctrl-] */
    GAsyncQueue *receipts;
    WsClient *client; /* the sender's */
} Feed;

/* The mode to go back to, from wherever the process ends. */
static struct termios cooked;

static void
restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
}

static void
on_fatal_signal(int number)
{
    restore_terminal();
    signal(number, SIG_DFL);
    raise(number);
}

static gboolean
make_terminal_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &cooked) < 0)
        return FALSE;
    ws_print_notice("workspace: ", "Ctrl-] leaves the job running");
    atexit(restore_terminal);
    signal(SIGINT, on_fatal_signal);
    signal(SIGTERM, on_fatal_signal);
    struct termios raw = cooked;
    cfmakeraw(&raw);
    return tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

static void
send_body(gpointer item, gpointer data)
{
    Feed *feed = data;
    g_autoptr(json_object) body = item;
    g_autoptr(GError) error = NULL;
    if (feed->client == NULL)
        feed->client = ws_client_new_for(feed->server, &error);
    if (feed->client != NULL)
        json_object_put(ws_client_call(feed->client, "POST", feed->path, body, NULL, &error));
    if (error != NULL)
        ws_print_notice("workspace: input was lost: ", error->message);
    if (!feed->is_raw)
        g_async_queue_push(feed->receipts, GINT_TO_POINTER(error == NULL ? 1 : -1));
}

/* Unless it is typed, input is read no faster than the job takes it. */
static gboolean
send_bytes(Feed *feed, const guint8 *bytes, gsize size)
{
    json_object *body = json_object_new_object();
    g_autofree char *text = g_base64_encode(bytes, size);
    ws_json_set_string(body, "base64", text);
    ws_json_set_bool(body, "eof", size == 0);
    g_thread_pool_push(feed->sender, body, NULL);
    return feed->is_raw || GPOINTER_TO_INT(g_async_queue_pop(feed->receipts)) > 0;
}

static gpointer
read_input(gpointer data)
{
    Feed *feed = data;
    g_autofree guint8 *buffer = g_malloc(WS_JOB_MAX_INPUT);
    for (;;) {
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        ssize_t count = read(STDIN_FILENO, buffer, WS_JOB_MAX_INPUT);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (count <= 0)
            break;
        if (feed->is_raw && memchr(buffer, LEAVE_KEY, count) != NULL) {
            restore_terminal();
            _exit(0);
        }
        if (!send_bytes(feed, buffer, count))
            return NULL;
    }
    if (feed->passes_end)
        send_bytes(feed, buffer, 0);
    return NULL;
}

static gboolean
send_size(gpointer data)
{
    const Feed *feed = data;
    guint16 columns = 0;
    guint16 rows = 0;
    ws_terminal_get_size(&columns, &rows);
    json_object *body = json_object_new_object();
    ws_json_set_int(body, "columns", columns);
    ws_json_set_int(body, "rows", rows);
    g_thread_pool_push(feed->sender, body, NULL);
    return G_SOURCE_CONTINUE;
}

static gpointer
watch_size(gpointer feed)
{
    GMainContext *context = g_main_context_new();
    GSource *resizes = g_unix_signal_source_new(SIGWINCH);
    g_source_set_callback(resizes, send_size, feed, NULL);
    g_source_attach(resizes, context);
    g_main_loop_run(g_main_loop_new(context, FALSE));
    return NULL;
}

void
ws_job_input_start(const WsServer *server, const char *path, gboolean has_terminal,
                   gboolean passes_end)
{
    Feed *feed = g_new(Feed, 1);
    *feed = (Feed){.server = ws_server_copy(server),
                   .path = g_strconcat(path, "/input", NULL),
                   .is_raw = has_terminal && make_terminal_raw(),
                   .passes_end = passes_end,
                   .sender = g_thread_pool_new(send_body, feed, 1, TRUE, NULL),
                   .receipts = g_async_queue_new()};
    if (feed->is_raw) {
        send_size(feed);
        g_thread_unref(g_thread_new("size", watch_size, feed));
    }
    g_thread_unref(g_thread_new("input", read_input, feed));
}
