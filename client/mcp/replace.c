#include "client/mcp/replace.h"

#include <string.h>

#include "common/error.h"

#define MAX_NAMED_LINES 10

typedef struct {
    const char *start;
    const char *end;
} Text;

/* The first @part from @at on, or NULL. */
static const char *
find(const Text *text, const char *at, const char *part)
{
    return memmem(at, text->end - at, part, strlen(part));
}

static gsize
line_of(const Text *text, const char *place)
{
    gsize line = 1;
    for (const char *at = text->start; at < place; at++)
        line += *at == '\n';
    return line;
}

static char *
with_crlf(const char *part)
{
    GString *converted = g_string_new(part);
    g_string_replace(converted, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit(converted->str, "\n", -1);
    g_string_free(converted, TRUE);
    return g_strjoinv("\r\n", lines);
}

/* Whether the lines that @old_text means end in CRLF. */
static gboolean
has_crlf(const Text *text, const char *old_text)
{
    const char *place = find(text, text->start, old_text);
    if (place == NULL)
        return TRUE;
    const char *newline = find(text, place, "\n");
    return newline != NULL && newline > text->start && newline[-1] == '\r';
}

static gpointer
fail_absent(const Text *text, const char *old_text, GError **error)
{
    const char *start = old_text + strspn(old_text, " \t\r\n");
    g_autofree char *first_line = g_strchomp(g_strndup(start, strcspn(start, "\n")));
    const char *near = *first_line != '\0' ? find(text, text->start, first_line) : NULL;
    if (near == NULL)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "old_text is not in the file, and neither is its first line; read the "
                            "file again, and quote it exactly");
    return ws_fail_null(error, WS_ERROR_INVALID,
                        "old_text is not in the file, though its first line is like line %zu; read "
                        "from there, and quote it exactly, with its indentation",
                        line_of(text, near));
}

static gpointer
fail_ambiguous(const Text *text, const char *old_text, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    const char *at = find(text, text->start, old_text);
    for (guint i = 0; at != NULL && i < MAX_NAMED_LINES; i++, at = find(text, at + 1, old_text))
        g_string_append_printf(lines, "%s%zu", i > 0 ? ", " : "", line_of(text, at));
    return ws_fail_null(error, WS_ERROR_INVALID,
                        "old_text occurs more than once, at lines %s%s; quote more of the lines "
                        "around the one that you mean, or set replace_all",
                        lines->str, at != NULL ? " and more" : "");
}

GBytes *
ws_replace(GBytes *file, const WsReplacement *replacement, WsReplaced *out_replaced, GError **error)
{
    gsize size = g_bytes_get_size(file);
    const char *start = size > 0 ? g_bytes_get_data(file, NULL) : "";
    Text text = {start, start + size};
    if (*replacement->old_text == '\0')
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "old_text is empty; to make a whole file, call write_file");
    char *(*spell)(const char *) = has_crlf(&text, replacement->old_text) ? with_crlf : g_strdup;
    g_autofree char *old_text = spell(replacement->old_text);
    g_autofree char *new_text = spell(replacement->new_text);
    const char *first = find(&text, start, old_text);
    if (first == NULL)
        return fail_absent(&text, old_text, error);
    if (!replacement->is_everywhere && find(&text, first + 1, old_text) != NULL)
        return fail_ambiguous(&text, old_text, error);

    g_autoptr(GString) result = g_string_sized_new(size);
    WsReplaced replaced = {0, line_of(&text, first)};
    const char *rest = start;
    for (const char *at = first; at != NULL && result->len <= replacement->max_size;
         at = find(&text, rest, old_text)) {
        g_string_append(g_string_append_len(result, rest, at - rest), new_text);
        rest = at + strlen(old_text);
        replaced.count++;
    }
    g_string_append_len(result, rest, text.end - rest);
    if (result->len > replacement->max_size)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "the file would grow beyond %zu bytes; change it with a command",
                            replacement->max_size);
    *out_replaced = replaced;
    return g_string_free_to_bytes(g_steal_pointer(&result));
}
