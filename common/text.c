#include "common/text.h"

#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the character at @at, which is put in @out_char; 0 if it is not UTF-8. */
static gsize
next_char(const char *at, const char *end, gunichar *out_char)
{
    *out_char = g_utf8_get_char_validated(at, end - at);
    return *out_char >= (gunichar)-2 ? 0 : (gsize)g_utf8_skip[(guchar)*at];
}

gboolean
ws_char_steers_terminal(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *
escape(const char *text, gsize size, gboolean block)
{
    GString *out = g_string_sized_new(size);
    const char *end = text + size;
    for (const char *at = text; at < end;) {
        gunichar c = 0;
        gsize length = next_char(at, end, &c);
        if (block && c == '\r' && at + 1 < end && at[1] == '\n') {
            at++;
        } else if (!block && c == '\\') {
            g_string_append(out, "\\\\");
            at++;
        } else if (length > 0 &&
                   (!ws_char_steers_terminal(c) || (block && (c == '\n' || c == '\t')))) {
            g_string_append_len(out, at, (gssize)length);
            at += length;
        } else {
            g_string_append_printf(out, "\\x%02x", (guchar)*at++);
        }
    }
    return g_string_free(out, FALSE);
}

char *
ws_text_escape_name(const char *text)
{
    return escape(text, strlen(text), FALSE);
}

char *
ws_text_escape_block(const char *text, gssize size)
{
    return escape(text, size < 0 ? strlen(text) : (gsize)size, TRUE);
}

char *
ws_text_encode(const char *bytes)
{
    GString *out = g_string_new(NULL);
    const char *end = bytes + strlen(bytes);
    for (const char *at = bytes; at < end;) {
        gunichar c = 0;
        gsize length = next_char(at, end, &c);
        if (length == 0 || c == 0xfffd) {
            g_string_append_printf(out, REPLACEMENT "%02x", (guchar)*at++);
        } else {
            g_string_append_len(out, at, (gssize)length);
            at += length;
        }
    }
    return g_string_free(out, FALSE);
}

char *
ws_text_decode(const char *text)
{
    GString *out = g_string_new(NULL);
    for (const char *at = text; *at != '\0';) {
        /* Only bytes above 0x7f are ever encoded, so decoding cannot make a NUL or a slash. */
        if (strncmp(at, REPLACEMENT, 3) == 0 && g_ascii_xdigit_value(at[3]) >= 8 &&
            g_ascii_isxdigit(at[4])) {
            int byte = g_ascii_xdigit_value(at[3]) * 16 + g_ascii_xdigit_value(at[4]);
            g_string_append_c(out, (char)byte);
            at += 5;
        } else {
            g_string_append_c(out, *at++);
        }
    }
    return g_string_free(out, FALSE);
}

char *
ws_text_last_lines(const char *text, guint count)
{
    const char *end = text + strlen(text);
    while (end > text && g_ascii_isspace(end[-1]))
        end--;
    const char *start = end;
    while (start > text && (start[-1] != '\n' || count-- > 1))
        start--;
    return g_strndup(start, end - start);
}

void
ws_text_append_tail(GString *tail, const char *data, gsize size, gsize limit)
{
    for (gsize i = size > limit ? size - limit : 0; i < size; i++)
        g_string_append_c(tail, data[i] == '\0' ? ' ' : data[i]);
    if (tail->len > limit)
        g_string_erase(tail, 0, (gssize)(tail->len - limit));
}
