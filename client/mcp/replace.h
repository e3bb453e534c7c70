/* Replacing a piece of a file's text, which a model has quoted. */
#pragma once
#include <glib.h>

typedef struct {
    const char *old_text;
    const char *new_text;
    gboolean is_everywhere; /* else @old_text must occur exactly once */
    gsize max_size;         /* of the result */
} WsReplacement;

typedef struct {
    gsize count;
    gsize first_line; /* from 1 */
} WsReplaced;

/* Gives @file, which may be any bytes, with the change. Where it has CRLF, a newline in the two
 * texts stands for that. An error says what to quote instead. */
GBytes *ws_replace(GBytes *file, const WsReplacement *replacement, WsReplaced *out_replaced,
                   GError **error);
