#include "workspaced/egress/http.h"

#include <string.h>

#include "common/error.h"

#define MAX_HEAD (128 * 1024)
#define MAX_HEADERS 256
#define MAX_LENGTH (G_GUINT64_CONSTANT(1) << 60)
#define TOKEN "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

typedef enum {
    START,
    HEADERS,
    CHUNK_SIZE,
    CHUNK_END,
    TRAILERS,
    COUNTED,
    CHUNK,
    UNCOUNTED
} Phase;

struct WsHttp {
    const WsHttpHandlers *handlers;
    gpointer data;
    Phase phase;
    GString *line;
    gsize line_bytes; /* of all lines since the last head or piece of a body */
    WsHead head;
    guint64 left; /* of a counted body, or a chunk */
    gboolean is_chunked;
    GByteArray *piece;
};

static void
header_free(gpointer data)
{
    WsHeader *header = data;
    g_free(header->name);
    g_free(header->value);
    g_free(header);
}

static void
add_header(WsHead *head, char *name, char *value)
{
    g_ptr_array_add(head->headers, g_memdup2(&(WsHeader){name, value}, sizeof(WsHeader)));
}

static gboolean
has_name(gconstpointer header, gconstpointer name)
{
    return g_ascii_strcasecmp(((const WsHeader *)header)->name, name) == 0;
}

const char *
ws_head_get(const WsHead *head, const char *name)
{
    guint index = 0;
    return g_ptr_array_find_with_equal_func(head->headers, name, has_name, &index)
               ? ((const WsHeader *)head->headers->pdata[index])->value
               : NULL;
}

guint
ws_head_count(const WsHead *head, const char *name)
{
    guint count = 0;
    for (guint i = 0; i < head->headers->len; i++)
        count += has_name(head->headers->pdata[i], name);
    return count;
}

void
ws_head_set(WsHead *head, const char *name, const char *value)
{
    for (guint i = head->headers->len; i-- > 0;) {
        if (has_name(head->headers->pdata[i], name))
            g_ptr_array_remove_index(head->headers, i);
    }
    if (value != NULL)
        add_header(head, g_strdup(name), g_strdup(value));
}

static void
write_text(GByteArray *out, const char *text)
{
    g_byte_array_append(out, (const guint8 *)text, strlen(text));
}

void
ws_head_write(const WsHead *head, GByteArray *out)
{
    g_autofree char *start = g_strjoinv(" ", head->start);
    g_autoptr(GString) text = g_string_new(start);
    for (guint i = 0; i < head->headers->len; i++) {
        const WsHeader *header = head->headers->pdata[i];
        g_string_append_printf(text, "\r\n%s: %s", header->name, header->value);
    }
    write_text(out, g_string_append(text, "\r\n\r\n")->str);
}

WsHttp *
ws_http_new(const WsHttpHandlers *handlers, gpointer data)
{
    WsHttp *http = g_new(WsHttp, 1);
    *http = (WsHttp){.handlers = handlers,
                     .data = data,
                     .line = g_string_new(NULL),
                     .head.headers = g_ptr_array_new_with_free_func(header_free),
                     .piece = g_byte_array_new()};
    return http;
}

void
ws_http_free(WsHttp *http)
{
    g_string_free(http->line, TRUE);
    g_strfreev(http->head.start);
    g_ptr_array_unref(http->head.headers);
    g_byte_array_unref(http->piece);
    g_free(http);
}

/* Never quotes what was read, which may hold a secret. */
static gboolean
refuse(GError **error, const char *what)
{
    return ws_fail(error, WS_ERROR_INVALID, "it is not plain HTTP/1: %s", what);
}

static gboolean
choose_framing(WsHttp *http, WsBody body, GError **error)
{
    const char *length = ws_head_get(&http->head, "Content-Length");
    const char *coding = ws_head_get(&http->head, "Transfer-Encoding");
    http->is_chunked = FALSE;
    http->phase = body == WS_BODY_NONE || body == WS_BODY_IF_STATED ? START : UNCOUNTED;
    if (body == WS_BODY_NONE || body == WS_BODY_RAW)
        return TRUE;
    if (ws_head_count(&http->head, "Content-Length") +
            ws_head_count(&http->head, "Transfer-Encoding") >
        1)
        return refuse(error, "a body has two lengths");
    if (coding != NULL) {
        http->is_chunked = TRUE;
        http->phase = CHUNK_SIZE;
        return g_ascii_strcasecmp(coding, "chunked") == 0 ||
               refuse(error, "a transfer coding is not \"chunked\"");
    }
    if (length != NULL && !g_ascii_string_to_unsigned(length, 10, 0, MAX_LENGTH, &http->left, NULL))
        return refuse(error, "a length is not a number");
    if (length != NULL)
        http->phase = http->left > 0 ? COUNTED : START;
    return TRUE;
}

static gboolean
end_head(WsHttp *http, GByteArray *out, GError **error)
{
    guint before = out->len;
    WsBody body = WS_BODY_NONE;
    gboolean is_sound = http->handlers->head(&http->head, &body, out, http->data, error) &&
                        choose_framing(http, body, error);
    if (!is_sound) {
        g_byte_array_set_size(out, before);
        http->phase = START;
    }
    g_clear_pointer(&http->head.start, g_strfreev);
    g_ptr_array_set_size(http->head.headers, 0);
    http->line_bytes = 0;
    return is_sound;
}

static void
pass_body(WsHttp *http, const guint8 *bytes, gsize size, GByteArray *out)
{
    GByteArray *piece = g_byte_array_set_size(http->piece, 0);
    http->handlers->body(bytes, size, piece, http->data);
    gboolean is_framed = http->is_chunked && piece->len > 0;
    g_autofree char *frame = is_framed ? g_strdup_printf("%x\r\n", piece->len) : g_strdup("");
    write_text(out, frame);
    g_byte_array_append(out, piece->data, piece->len);
    write_text(out, is_framed ? "\r\n" : "");
    http->line_bytes = 0;
}

static void
end_body(WsHttp *http, GByteArray *out)
{
    pass_body(http, NULL, 0, out);
    write_text(out, http->is_chunked ? "0\r\n\r\n" : "");
    http->phase = START;
}

static gboolean
read_header(WsHttp *http, const char *line, GError **error)
{
    gsize length = strspn(line, TOKEN);
    if (length == 0 || line[length] != ':')
        return refuse(error, "a header is malformed");
    if (http->head.headers->len == MAX_HEADERS)
        return refuse(error, "it has too many headers");
    add_header(&http->head, g_strndup(line, length), g_strstrip(g_strdup(line + length + 1)));
    return TRUE;
}

static gboolean
read_line(WsHttp *http, char *line, GByteArray *out, GError **error)
{
    switch (http->phase) {
    case START:
        if (*line == '\0')
            return TRUE;
        http->head.start = g_strsplit(line, " ", 3);
        http->phase = HEADERS;
        return http->head.start[1] != NULL || refuse(error, "the first line is malformed");
    case HEADERS:
        return *line != '\0' ? read_header(http, line, error) : end_head(http, out, error);
    case CHUNK_SIZE:
        line[strcspn(line, "; \t")] = '\0';
        if (line[strspn(line, "0123456789abcdefABCDEF")] != '\0' ||
            !g_ascii_string_to_unsigned(line, 16, 0, MAX_LENGTH, &http->left, NULL))
            return refuse(error, "a chunk's size is not a number");
        http->phase = http->left > 0 ? CHUNK : TRAILERS;
        return TRUE;
    case CHUNK_END:
        http->phase = CHUNK_SIZE;
        return *line == '\0' || refuse(error, "a chunk is longer than it said");
    default:
        if (*line == '\0')
            end_body(http, out);
        return TRUE;
    }
}

static gboolean
take_line_byte(WsHttp *http, guint8 byte, GByteArray *out, GError **error)
{
    GString *line = http->line;
    gboolean follows_return = line->len > 0 && line->str[line->len - 1] == '\r';
    if (++http->line_bytes > MAX_HEAD)
        return refuse(error, "its headers are too long");
    if (byte != '\n') {
        g_string_append_c(line, (char)byte);
        return (!follows_return && (!g_ascii_iscntrl(byte) || byte == '\r' || byte == '\t')) ||
               refuse(error, "a line holds a control character");
    }
    gboolean is_read =
        read_line(http, g_string_truncate(line, line->len - follows_return)->str, out, error);
    g_string_truncate(line, 0);
    return is_read;
}

static gsize
take_body_bytes(WsHttp *http, const guint8 *bytes, gsize size, GByteArray *out)
{
    gsize count = http->phase == UNCOUNTED ? size : MIN(size, http->left);
    pass_body(http, bytes, count, out);
    if (http->phase == UNCOUNTED || (http->left -= count) > 0)
        return count;
    if (http->phase == CHUNK)
        http->phase = CHUNK_END;
    else
        end_body(http, out);
    return count;
}

gboolean
ws_http_feed(WsHttp *http, const guint8 *bytes, gsize size, GByteArray *out, GError **error)
{
    if (size == 0 && http->phase == UNCOUNTED)
        end_body(http, out);
    for (gsize done = 0; done < size;) {
        if (http->phase >= COUNTED)
            done += take_body_bytes(http, bytes + done, size - done, out);
        else if (!take_line_byte(http, bytes[done++], out, error))
            return FALSE;
    }
    return TRUE;
}

void
ws_http_go_raw(WsHttp *http)
{
    http->phase = UNCOUNTED;
    http->is_chunked = FALSE;
}

gboolean
ws_http_is_in_body(const WsHttp *http)
{
    return http->phase > HEADERS;
}
