#include "client/cli/ssh-tunnel.h"

#include <string.h>
#include <unistd.h>

#include "common/fd.h"

#define PIECE_SIZE (64 * 1024)

/* ssh says all that it has to before it closes, so then there is nothing left to wait for. */
static gpointer
copy_input(gpointer stream)
{
    GOutputStream *out = g_io_stream_get_output_stream(stream);
    g_autofree char *piece = g_malloc(PIECE_SIZE);
    for (gssize count; (count = read(STDIN_FILENO, piece, PIECE_SIZE)) > 0;) {
        if (!g_output_stream_write_all(out, piece, count, NULL, NULL, NULL))
            return NULL;
    }
    _exit(0);
}

gboolean
ws_ssh_tunnel_run(const WsServer *server, const char *preamble, GError **error)
{
    g_autoptr(GIOStream) stream = ws_server_open_tunnel(server, error);
    if (stream == NULL || !g_output_stream_write_all(g_io_stream_get_output_stream(stream),
                                                     preamble, strlen(preamble), NULL, NULL, error))
        return FALSE;
    g_thread_unref(g_thread_new("input", copy_input, g_object_ref(stream)));
    GInputStream *in = g_io_stream_get_input_stream(stream);
    g_autofree char *piece = g_malloc(PIECE_SIZE);
    for (gssize count; (count = g_input_stream_read(in, piece, PIECE_SIZE, NULL, NULL)) > 0 &&
                       ws_fd_write_all(STDOUT_FILENO, piece, count);)
        continue;
    return TRUE;
}
