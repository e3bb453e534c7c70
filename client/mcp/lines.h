/* Splits a stream into lines, and holds no more than one of a given size. */
#pragma once
#include <glib.h>

/* What is kept of each end of a line that is too long. */
#define WS_LINES_END_SIZE 256

typedef struct {
    gsize max_size; /* well above twice WS_LINES_END_SIZE */

    /* @line has no newline. If @is_cut, it is only the two ends. */
    void (*take)(const GString *line, gboolean is_cut, gpointer data);
    gpointer data;

    /* private, and at first zero */
    GString *line;
    gboolean is_cut;
} WsLines;

void ws_lines_feed(WsLines *lines, const char *bytes, gsize size);

/* Passes on a last line that has no newline, and frees what is held. */
void ws_lines_end(WsLines *lines);
