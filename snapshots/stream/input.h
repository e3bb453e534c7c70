/* Input streams of a known size. */
#pragma once
#include <gio/gio.h>

/* Fills all of @buffer with the bytes at @position. Each call goes on where the last one ended. */
typedef gboolean (*WsInputFill)(gpointer data, guint64 position, guint8 *buffer, gsize size,
                                GError **error);

/* A stream of exactly @size bytes, whose errors are in the WS_ERROR domain. @destroy may be NULL.
 */
GInputStream *ws_input_new(guint64 size, WsInputFill fill, gpointer data, GDestroyNotify destroy);

/* Reads exactly @size bytes; an early end is WS_ERROR_CORRUPT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_input_read(GInputStream *input, void *buffer, gsize size, GError **error);
