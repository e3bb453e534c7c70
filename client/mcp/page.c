#include "client/mcp/page.h"

#include <string.h>

#include "common/text.h"

#define ESC '\033'

/* A longer one is shown, escaped, so that a stray ESC hides little. */
#define MAX_SEQUENCE 256

static gboolean
is_between(char c, char first, char last)
{
    return c >= first && c <= last;
}

/* The length of the terminal's control sequence at @at, or 0: a CSI, an OSC, or a choice of
 * character set. */
static gsize
measure_sequence(const char *at, gsize size)
{
    size = MIN(size, MAX_SEQUENCE);
    if (size < 3 || at[0] != ESC)
        return 0;
    if (at[1] == '(')
        return is_between(at[2], '0', '~') ? 3 : 0;
    gsize i = 2;
    if (at[1] == '[') {
        while (i < size && is_between(at[i], ' ', '?'))
            i++;
        return i < size && is_between(at[i], '@', '~') ? i + 1 : 0;
    }
    for (; at[1] == ']' && i < size && at[i] != '\n'; i++) {
        if (at[i] == '\a' || (at[i] == '\\' && at[i - 1] == ESC))
            return i + 1;
    }
    return 0;
}

/* Appends the first character of the @size bytes at @at, and gives its length; 0 if it has to wait
 * for its rest. */
static gsize
add_character(GString *out, const char *at, gsize size, WsPageFlags flags)
{
    gsize sequence = flags & WS_PAGE_OF_COMMAND ? measure_sequence(at, size) : 0;
    if (sequence > 0)
        return sequence;
    gboolean is_crlf = size > 1 && at[0] == '\r' && at[1] == '\n';
    gunichar c = g_utf8_get_char_validated(at, (gssize)MIN(size, 4));
    gboolean is_partial = c == (gunichar)-2 && size < 4 && memchr(at, '\0', size) == NULL;
    if (flags & WS_PAGE_GOES_ON && (is_partial || (c == '\r' && size == 1)))
        return 0;
    if (is_crlf || (c == '\r' && flags & WS_PAGE_OF_COMMAND)) {
        g_string_append_c(out, '\n');
        return is_crlf ? 2 : 1;
    }
    if (c >= (gunichar)-2 || (ws_char_steers_terminal(c) && c != '\n' && c != '\t')) {
        g_string_append_printf(out, "\\x%02x", (guchar)*at);
        return 1;
    }
    g_string_append_unichar(out, c);
    return (gsize)g_utf8_skip[(guchar)*at];
}

gsize
ws_page_add_start(GString *out, const char *bytes, gsize size, gsize room, WsPageFlags flags)
{
    gsize start = out->len;
    gsize taken = 0;
    gsize lines_taken = 0;
    gsize lines_end = start;
    while (taken < size) {
        gsize end = out->len;
        gsize length = add_character(out, bytes + taken, size - taken, flags);
        if (length == 0)
            break;
        if (out->len - start > room) {
            gboolean keeps_lines = lines_end - start > room / 2;
            g_string_truncate(out, keeps_lines ? lines_end : end);
            return keeps_lines ? lines_taken : taken;
        }
        taken += length;
        if (out->len > end && out->str[end] == '\n') {
            lines_taken = taken;
            lines_end = out->len;
        }
    }
    return taken;
}

gsize
ws_page_find_end(const char *bytes, gsize size, gsize room, WsPageFlags flags)
{
    g_autoptr(GString) text = g_string_new(NULL);
    ws_page_add_start(text, bytes, size, G_MAXSIZE, flags);
    if (text->len <= room)
        return 0;
    gsize excess = text->len - room;
    gsize start = 0;
    for (g_string_truncate(text, 0); text->len < excess;)
        start += add_character(text, bytes + start, size - start, flags);
    const char *line = memchr(bytes + start - 1, '\n', (size - start) / 2);
    return line != NULL ? (gsize)(line + 1 - bytes) : start;
}

void
ws_page_end_line(GString *out)
{
    if (out->len > 0 && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
}
