#include "workspaced/api/e2b/dialogue.h"

#include <libsoup/soup.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/egress/http.h"
#include "workspaced/threads.h"

#define PIECE_SIZE (128 * 1024)

/* For a client that sends all of a refused request before it reads the answer. */
#define LINGER_MS (10 * 1000)

struct WsDialogue {
    WsLink *link;
    GCancellable *cancellable;
    WsHttp *http;
    char *method;
    char *path;
    GHashTable *headers; /* by the name in lower case */
    GHashTable *parameters;
    GError *mistake;

    GByteArray *body; /* what has come and is not yet read */
    gboolean has_all_come;
    gboolean awaits_continue;
    GConverter *gunzip; /* or NULL */
    gboolean is_unzipped;

    GString *more_headers;
    gboolean has_begun;
};

static void
read_query(WsDialogue *self, const char *query)
{
    GUriParamsIter iter;
    g_uri_params_iter_init(&iter, query, -1, "&", G_URI_PARAMS_WWW_FORM);
    g_autoptr(GError) error = NULL;
    for (char *name, *value; g_uri_params_iter_next(&iter, &name, &value, &error);) {
        const char *earlier = g_hash_table_lookup(self->parameters, name);
        g_hash_table_replace(self->parameters, name,
                             earlier != NULL ? g_strjoin(",", earlier, value, NULL)
                                             : g_strdup(value));
        g_free(value);
    }
    if (error != NULL)
        ws_error_set(&self->mistake, WS_ERROR_INVALID, "the query is malformed");
}

/* A connection serves one request, and whatever follows that is dropped. */
static gboolean
on_head(WsHead *head, WsBody *out_body, GByteArray *out, gpointer data, GError **error)
{
    WsDialogue *self = data;
    self->has_all_come |= self->method != NULL;
    *out_body = self->has_all_come ? WS_BODY_RAW : WS_BODY_IF_STATED;
    if (self->has_all_come)
        return TRUE;
    const char *target = head->start[1];
    self->method = g_strdup(head->start[0]);
    self->path = g_strndup(target, strcspn(target, "?"));
    if (strchr(target, '?') != NULL)
        read_query(self, strchr(target, '?') + 1);
    for (guint i = 0; i < head->headers->len; i++) {
        const WsHeader *header = head->headers->pdata[i];
        g_hash_table_replace(self->headers, g_ascii_strdown(header->name, -1),
                             g_strdup(header->value));
    }
    return TRUE;
}

static void
on_body(const guint8 *bytes, gsize size, GByteArray *out, gpointer data)
{
    WsDialogue *self = data;
    self->has_all_come |= size == 0;
    if (!self->has_all_come)
        g_byte_array_append(self->body, bytes, size);
}

static void
feed(WsDialogue *self, const GByteArray *bytes)
{
    g_autoptr(GByteArray) unused = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    if (ws_http_feed(self->http, bytes->data, bytes->len, unused, &error))
        self->has_all_come |= !ws_http_is_in_body(self->http);
    else if (!self->has_all_come && self->mistake == NULL)
        ws_error_set(&self->mistake, WS_ERROR_INVALID, "the request is malformed: %s",
                     error->message);
}

static gboolean
has_value(const WsDialogue *self, const char *name, const char *value)
{
    const char *found = ws_dialogue_header(self, name);
    return found != NULL && g_ascii_strcasecmp(found, value) == 0;
}

WsDialogue *
ws_dialogue_new(WsLink *link, const GByteArray *early, GCancellable *cancellable)
{
    static const WsHttpHandlers handlers = {on_head, on_body};
    WsDialogue *self = g_new(WsDialogue, 1);
    *self = (WsDialogue){
        .link = link,
        .cancellable = cancellable,
        .http = ws_http_new(&handlers, self),
        .headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .parameters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .body = g_byte_array_new(),
        .more_headers = g_string_new(NULL),
    };
    feed(self, early);
    self->awaits_continue = has_value(self, "Expect", "100-continue");
    if (has_value(self, "Content-Encoding", "gzip"))
        self->gunzip = G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP));
    else if (ws_dialogue_header(self, "Content-Encoding") != NULL &&
             !has_value(self, "Content-Encoding", "identity") && self->mistake == NULL)
        ws_error_set(&self->mistake, WS_ERROR_UNSUPPORTED,
                     "a Content-Encoding other than gzip is not supported");
    return self;
}

/* Closing with bytes unread would reset the connection, and could take the answer with it. */
void
ws_dialogue_free(WsDialogue *dialogue)
{
    ws_link_end(dialogue->link);
    gint64 deadline_us = ws_deadline_in(LINGER_MS);
    while (!dialogue->has_all_come && g_get_monotonic_time() < deadline_us &&
           ws_link_receive(dialogue->link, g_byte_array_set_size(dialogue->body, 0), PIECE_SIZE,
                           deadline_us, NULL))
        continue;
    ws_http_free(dialogue->http);
    g_free(dialogue->method);
    g_free(dialogue->path);
    g_hash_table_unref(dialogue->headers);
    g_hash_table_unref(dialogue->parameters);
    g_clear_error(&dialogue->mistake);
    g_byte_array_unref(dialogue->body);
    g_clear_object(&dialogue->gunzip);
    g_string_free(dialogue->more_headers, TRUE);
    g_free(dialogue);
}

const char *
ws_dialogue_method(const WsDialogue *dialogue)
{
    return dialogue->method != NULL ? dialogue->method : "";
}

const char *
ws_dialogue_path(const WsDialogue *dialogue)
{
    return dialogue->path != NULL ? dialogue->path : "";
}

const char *
ws_dialogue_header(const WsDialogue *dialogue, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(dialogue->headers, lower);
}

const char *
ws_dialogue_parameter(const WsDialogue *dialogue, const char *name)
{
    return g_hash_table_lookup(dialogue->parameters, name);
}

static gboolean
starts_with(gpointer name, gpointer value, gpointer prefix)
{
    return g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0;
}

gboolean
ws_dialogue_has_header_like(const WsDialogue *dialogue, const char *prefix)
{
    return g_hash_table_find(dialogue->headers, starts_with, (char *)prefix) != NULL;
}

gboolean
ws_dialogue_has_type(const WsDialogue *dialogue, const char *type)
{
    const char *found = ws_dialogue_header(dialogue, "Content-Type");
    return found != NULL && strcspn(found, "; ") == strlen(type) &&
           g_ascii_strncasecmp(found, type, strlen(type)) == 0;
}

gboolean
ws_dialogue_check(const WsDialogue *dialogue, GError **error)
{
    if (dialogue->mistake != NULL)
        g_propagate_error(error, g_error_copy(dialogue->mistake));
    return dialogue->mistake == NULL;
}

/* Waits until some of the body is there, or all has come. */
static gboolean
fill(WsDialogue *self, GError **error)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    g_autoptr(GByteArray) piece = g_byte_array_new();
    while (self->body->len == 0 && !self->has_all_come && self->mistake == NULL) {
        if ((self->awaits_continue &&
             !ws_link_send(self->link, go_on, strlen(go_on), WS_FOREVER, error)) ||
            !ws_link_receive(self->link, g_byte_array_set_size(piece, 0), PIECE_SIZE, WS_FOREVER,
                             error))
            return FALSE;
        self->awaits_continue = FALSE;
        feed(self, piece);
    }
    if (g_cancellable_is_cancelled(self->cancellable))
        return ws_fail(error, WS_ERROR_CANCELLED, "it was cut off");
    return ws_dialogue_check(self, error);
}

static gssize
read_unzipped(WsDialogue *self, GByteArray *bytes, GError **error)
{
    g_autofree guint8 *piece = g_malloc(PIECE_SIZE);
    gsize written = 0;
    while (written == 0 && !self->is_unzipped) {
        if (!fill(self, error))
            return -1;
        gsize taken = 0;
        GConverterResult result =
            g_converter_convert(self->gunzip, self->body->data, self->body->len, piece, PIECE_SIZE,
                                G_CONVERTER_NO_FLAGS, &taken, &written, NULL);
        if (result == G_CONVERTER_ERROR) {
            ws_error_set(error, WS_ERROR_INVALID, "the body is not a whole gzip stream");
            return -1;
        }
        g_byte_array_remove_range(self->body, 0, taken);
        self->is_unzipped = result == G_CONVERTER_FINISHED;
    }
    g_byte_array_append(bytes, piece, written);
    if (written > 0)
        return (gssize)written;
    return fill(self, error) && (self->body->len == 0 ||
                                 ws_fail(error, WS_ERROR_INVALID, "bytes follow the gzip stream"))
               ? 0
               : -1;
}

gssize
ws_dialogue_read(WsDialogue *dialogue, GByteArray *bytes, GError **error)
{
    if (dialogue->gunzip != NULL)
        return read_unzipped(dialogue, bytes, error);
    if (!fill(dialogue, error))
        return -1;
    guint count = dialogue->body->len;
    g_byte_array_append(bytes, dialogue->body->data, count);
    g_byte_array_set_size(dialogue->body, 0);
    return count;
}

json_object *
ws_dialogue_read_json(WsDialogue *dialogue, GError **error)
{
    const char *length = ws_dialogue_header(dialogue, "Content-Length");
    guint64 stated = length != NULL ? g_ascii_strtoull(length, NULL, 10) : 0;
    g_autoptr(GByteArray) text = g_byte_array_new();
    gssize count = 1;
    while (count > 0 && MAX(stated, text->len) <= WS_DIALOGUE_MAX_JSON)
        count = ws_dialogue_read(dialogue, text, error);
    if (count != 0)
        return count < 0 ? NULL : ws_fail_null(error, WS_ERROR_INVALID, "a body has up to 8 MiB");
    return text->len > 0 ? ws_json_parse((const char *)text->data, text->len, error)
                         : json_object_new_object();
}

void
ws_dialogue_add_header(WsDialogue *dialogue, const char *name, const char *value)
{
    g_string_append_printf(dialogue->more_headers, "%s: %s\r\n", name, value);
}

/* All of the head but the body's length and the last line. */
static GString *
begin(WsDialogue *self, guint status, const char *type)
{
    GString *head = g_string_new(NULL);
    g_string_printf(head, "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nConnection: close\r\n%s", status,
                    soup_status_get_phrase(status), type, self->more_headers->str);
    self->has_begun = TRUE;
    return head;
}

void
ws_dialogue_answer(WsDialogue *dialogue, guint status, json_object *body)
{
    g_autofree char *text = body != NULL ? ws_json_format(body, FALSE) : g_strdup("");
    g_autoptr(GString) all = begin(dialogue, status, "application/json");
    if (status != SOUP_STATUS_NO_CONTENT)
        g_string_append_printf(all, "Content-Length: %zu\r\n", strlen(text));
    g_string_append_printf(all, "\r\n%s", text);
    ws_link_send(dialogue->link, all->str, all->len, WS_FOREVER, NULL);
}

static gboolean
send_chunk(WsDialogue *self, const char *type, const void *bytes, gsize size, GError **error)
{
    g_autoptr(GString) all = self->has_begun
                                 ? g_string_new(NULL)
                                 : g_string_append(begin(self, SOUP_STATUS_OK, type),
                                                   "Transfer-Encoding: chunked\r\n\r\n");
    g_string_append_printf(all, "%zx\r\n", size);
    g_string_append(g_string_append_len(all, bytes, (gssize)size), "\r\n");
    return ws_link_send(self->link, all->str, all->len, WS_FOREVER, error);
}

gboolean
ws_dialogue_write(WsDialogue *dialogue, const char *type, const void *bytes, gsize size,
                  GError **error)
{
    return size == 0 || send_chunk(dialogue, type, bytes, size, error);
}

gboolean
ws_dialogue_has_begun(const WsDialogue *dialogue)
{
    return dialogue->has_begun;
}

void
ws_dialogue_end(WsDialogue *dialogue, const char *type)
{
    send_chunk(dialogue, type, "", 0, NULL);
}
