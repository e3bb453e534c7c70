#include "common/json.h"

#include <string.h>

#include "common/error.h"
#include "common/text.h"

#define MAX_DEPTH 64

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

static guint
line_at(const char *text, gsize offset)
{
    guint line = 1;
    for (gsize i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

json_object *
ws_json_parse(const char *text, gsize size, GError **error)
{
    if (size == 0 || size >= G_MAXINT || memchr(text, '\0', size) != NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "not JSON: empty, or not text");

    /* json-c must be given the terminator to know that the input has ended. */
    g_autofree char *terminated = g_strndup(text, size);
    g_autoptr(json_tokener) tokener = json_tokener_new_ex(MAX_DEPTH);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object *value = json_tokener_parse_ex(tokener, terminated, (int)size + 1);
    if (value != NULL)
        return value;

    enum json_tokener_error code = json_tokener_get_error(tokener);
    return ws_fail_null(error, WS_ERROR_INVALID, "not JSON: line %u: %s",
                        line_at(text, MIN(size, json_tokener_get_parse_end(tokener))),
                        code == json_tokener_success ? "only null" : json_tokener_error_desc(code));
}

char *
ws_json_format(json_object *value, gboolean pretty)
{
    int flags = JSON_C_TO_STRING_NOSLASHESCAPE |
                (pretty ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0);
    GString *out = g_string_new(NULL);
    /* json-c escapes only the C0 controls. */
    for (const char *at = json_object_to_json_string_ext(value, flags); *at != '\0'; at++) {
        gunichar c = (guchar)*at >= 0x7f ? g_utf8_get_char_validated(at, -1) : ' ';
        if (!g_unichar_validate(c) || !ws_char_steers_terminal(c)) {
            g_string_append_c(out, *at);
            continue;
        }
        g_string_append_printf(out, "\\u%04x", c);
        at = g_utf8_next_char(at) - 1;
    }
    return g_string_free(out, FALSE);
}

json_object *
ws_json_new_string(const char *value)
{
    if (value == NULL)
        return NULL;
    g_autofree char *text = ws_text_encode(value);
    return json_object_new_string(text);
}

json_object *
ws_json_new_strv(const char *const *values)
{
    json_object *array = json_object_new_array();
    for (; values != NULL && *values != NULL; values++)
        json_object_array_add(array, ws_json_new_string(*values));
    return array;
}

json_object *
ws_json_wrap(const char *key, json_object *value)
{
    json_object *object = json_object_new_object();
    json_object_object_add(object, key, value);
    return object;
}

void
ws_json_set_pairs(json_object *object, const char *key, const char *const *pairs)
{
    json_object *members = json_object_new_object();
    for (; pairs != NULL && *pairs != NULL; pairs++) {
        g_auto(GStrv) parts = g_strsplit(*pairs, "=", 2);
        ws_json_set_string(members, parts[0], parts[1]);
    }
    json_object_object_add(object, key, members);
}

void
ws_json_set_string(json_object *object, const char *key, const char *value)
{
    json_object_object_add(object, key, ws_json_new_string(value));
}

void
ws_json_set_strv(json_object *object, const char *key, const char *const *values)
{
    json_object_object_add(object, key, ws_json_new_strv(values));
}

void
ws_json_set_int(json_object *object, const char *key, gint64 value)
{
    json_object_object_add(object, key, json_object_new_int64(value));
}

void
ws_json_set_bool(json_object *object, const char *key, gboolean value)
{
    json_object_object_add(object, key, json_object_new_boolean(value));
}

void
ws_json_set_time(json_object *object, const char *key, gint64 unix_time)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_time);
    g_autofree char *text = time != NULL ? g_date_time_format_iso8601(time) : NULL;
    ws_json_set_string(object, key, text);
}

static void
note_mistake(WsJsonReader *reader, const char *key, const char *what)
{
    if (reader->error == NULL)
        ws_error_set(&reader->error, WS_ERROR_INVALID, "\"%s\" %s", key, what);
}

WsJsonReader
ws_json_reader(json_object *object)
{
    WsJsonReader reader = {.asked = g_ptr_array_new_with_free_func(g_free)};
    if (json_object_is_type(object, json_type_object))
        reader.object = object;
    else if (object != NULL)
        ws_error_set(&reader.error, WS_ERROR_INVALID, "expected a JSON object");
    return reader;
}

void
ws_json_reader_clear(WsJsonReader *reader)
{
    g_clear_error(&reader->error);
    g_clear_pointer(&reader->asked, g_ptr_array_unref);
}

static json_object *
find_member(const WsJsonReader *reader, const char *key)
{
    return reader->object == NULL ? NULL : json_object_object_get(reader->object, key);
}

json_object *
ws_json_read_member(WsJsonReader *reader, const char *key, json_type type)
{
    static const char *const complaints[] = {
        [json_type_null] = "must be null",        [json_type_boolean] = "must be true or false",
        [json_type_double] = "must be a number",  [json_type_int] = "must be a whole number",
        [json_type_object] = "must be an object", [json_type_array] = "must be an array",
        [json_type_string] = "must be a string",
    };
    g_ptr_array_add(reader->asked, g_strdup(key));
    json_object *member = find_member(reader, key);
    if (member == NULL || json_object_is_type(member, type))
        return member;
    note_mistake(reader, key, complaints[type]);
    return NULL;
}

static char *
decode_string(WsJsonReader *reader, const char *key, json_object *string)
{
    const char *text = json_object_get_string(string);
    if (strlen(text) != (gsize)json_object_get_string_len(string))
        note_mistake(reader, key, "must not hold a NUL character");
    return ws_text_decode(text);
}

char *
ws_json_read_string(WsJsonReader *reader, const char *key)
{
    json_object *member = ws_json_read_member(reader, key, json_type_string);
    return member == NULL ? NULL : decode_string(reader, key, member);
}

GBytes *
ws_json_read_base64(WsJsonReader *reader, const char *key)
{
    g_autofree char *text = ws_json_read_string(reader, key);
    gsize size = 0;
    guint8 *bytes = g_base64_decode(text != NULL ? text : "", &size);
    /* GLib's decoder skips whatever it does not understand. */
    g_autofree char *again = g_base64_encode(bytes, size);
    if (text != NULL && !g_str_equal(again, text))
        note_mistake(reader, key, "must be in base64 with padding");
    return g_bytes_new_take(bytes, size);
}

GStrv
ws_json_read_strv(WsJsonReader *reader, const char *key)
{
    json_object *array = ws_json_read_member(reader, key, json_type_array);
    if (array == NULL)
        return NULL;
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (gsize i = 0; i < json_object_array_length(array); i++) {
        json_object *item = json_object_array_get_idx(array, i);
        if (!json_object_is_type(item, json_type_string)) {
            note_mistake(reader, key, "must be an array of strings");
            return NULL;
        }
        g_autofree char *value = decode_string(reader, key, item);
        g_strv_builder_add(values, value);
    }
    return g_strv_builder_end(values);
}

gint64
ws_json_read_int(WsJsonReader *reader, const char *key, gint64 min, gint64 max, gint64 fallback)
{
    json_object *member = ws_json_read_member(reader, key, json_type_int);
    if (member == NULL)
        return fallback;
    gint64 value = json_object_get_int64(member);
    if (value >= min && value <= max)
        return value;
    g_autofree char *what =
        g_strdup_printf("must be from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, min, max);
    note_mistake(reader, key, what);
    return fallback;
}

gboolean
ws_json_read_bool(WsJsonReader *reader, const char *key, gboolean fallback)
{
    json_object *member = ws_json_read_member(reader, key, json_type_boolean);
    return member == NULL ? fallback : json_object_get_boolean(member);
}

void
ws_json_require(WsJsonReader *reader, const char *key)
{
    if (find_member(reader, key) == NULL)
        note_mistake(reader, key, "is missing");
}

void
ws_json_refuse_unread(WsJsonReader *reader)
{
    if (reader->object == NULL)
        return;
    struct json_object_iterator end = json_object_iter_end(reader->object);
    for (struct json_object_iterator at = json_object_iter_begin(reader->object);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *key = json_object_iter_peek_name(&at);
        if (!g_ptr_array_find_with_equal_func(reader->asked, key, g_str_equal, NULL))
            note_mistake(reader, key, "is not a known key");
    }
}

gboolean
ws_json_reader_finish(WsJsonReader *reader, GError **error)
{
    if (reader->error == NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&reader->error));
    return FALSE;
}

json_object *
ws_json_parse_file(const char *text, gsize size, GError **error)
{
    gsize mark = g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
    return ws_json_parse(text + mark, size - mark, error);
}
