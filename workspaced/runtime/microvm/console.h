/* What a VM prints: its serial console and QEMU's own complaints, of which the end is kept.
 *
 * They come through a FIFO that every process of the VM holds open. So the FIFO also tells, to a
 * later daemon too, whether any of them is alive. */
#pragma once
#include <glib.h>

typedef struct WsConsole WsConsole;

/* Starts to read the FIFO at @path. With @out_writer, it first makes the FIFO and opens that end.
 */
WsConsole *ws_console_open(const char *path, int *out_writer, GError **error);
void ws_console_free(WsConsole *console);

/* Whether all writers are gone, waiting for that no longer than @timeout_ms. */
gboolean ws_console_await_end(WsConsole *console, guint timeout_ms);

char *ws_console_last_lines(WsConsole *console, guint count);
