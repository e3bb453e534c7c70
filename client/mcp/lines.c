#include "client/mcp/lines.h"

#include <string.h>

static void
append(WsLines *lines, const char *bytes, gsize size)
{
    if (lines->line == NULL)
        lines->line = g_string_new(NULL);
    GString *line = g_string_append_len(lines->line, bytes, (gssize)size);
    lines->is_cut |= line->len > lines->max_size;
    if (lines->is_cut)
        g_string_erase(line, WS_LINES_END_SIZE, (gssize)line->len - 2 * WS_LINES_END_SIZE);
}

void
ws_lines_feed(WsLines *lines, const char *bytes, gsize size)
{
    const char *end = bytes + size;
    for (const char *newline; (newline = memchr(bytes, '\n', end - bytes)) != NULL;) {
        append(lines, bytes, newline - bytes);
        ws_lines_end(lines);
        bytes = newline + 1;
    }
    append(lines, bytes, end - bytes);
}

void
ws_lines_end(WsLines *lines)
{
    g_autoptr(GString) line = g_steal_pointer(&lines->line);
    if (line != NULL && strspn(line->str, " \t\r") < line->len)
        lines->take(line, lines->is_cut, lines->data);
    lines->is_cut = FALSE;
}
