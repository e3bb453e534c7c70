/* json-c with scoped ownership and typed access. Strings pass through ws_text_encode() on their
 * way in and ws_text_decode() on their way out, so any bytes survive. */
#pragma once
#include <glib.h>
#include <json-c/json.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* Parses strict JSON, which may not be a bare null. The message of an error gives the line. */
json_object *ws_json_parse(const char *text, gsize size, GError **error);

/* The same for the text of a file, which editors on Windows start with a byte order mark. */
json_object *ws_json_parse_file(const char *text, gsize size, GError **error);

/* Serialises with every control character escaped, so the result is safe on a terminal. */
char *ws_json_format(json_object *value, gboolean pretty);

/* Building. A NULL string becomes null. */
json_object *ws_json_new_string(const char *value);
json_object *ws_json_new_strv(const char *const *values);
void ws_json_set_string(json_object *object, const char *key, const char *value);
void ws_json_set_strv(json_object *object, const char *key, const char *const *values);
void ws_json_set_int(json_object *object, const char *key, gint64 value);
void ws_json_set_bool(json_object *object, const char *key, gboolean value);
void ws_json_set_time(json_object *object, const char *key, gint64 unix_time); /* RFC 3339, UTC */

/* An object made of @pairs, which are KEY=VALUE. It is empty for NULL. */
void ws_json_set_pairs(json_object *object, const char *key, const char *const *pairs);

/* An object with just one member. Takes @value. */
json_object *ws_json_wrap(const char *key, json_object *value);

/* Reads the members of an object and keeps the first mistake, so that a caller checks once, with
 * ws_json_reader_finish(). A member that is absent or null gives NULL or the fallback. */
typedef struct {
    json_object *object;
    GError *error;
    GPtrArray *asked; /* the keys that were read */
} WsJsonReader;

/* @object is borrowed. NULL reads as an empty object; any other type is a mistake. */
WsJsonReader ws_json_reader(json_object *object);
void ws_json_reader_clear(WsJsonReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsJsonReader, ws_json_reader_clear)

char *ws_json_read_string(WsJsonReader *reader, const char *key);
GStrv ws_json_read_strv(WsJsonReader *reader, const char *key);
gint64 ws_json_read_int(WsJsonReader *reader, const char *key, gint64 min, gint64 max,
                        gint64 fallback);
gboolean ws_json_read_bool(WsJsonReader *reader, const char *key, gboolean fallback);

/* Never NULL: it is empty if the member is absent. */
GBytes *ws_json_read_base64(WsJsonReader *reader, const char *key);

/* A member of the given @type, borrowed. */
json_object *ws_json_read_member(WsJsonReader *reader, const char *key, json_type type);

/* Makes it a mistake that @key is absent, or that there is a key that was not read. */
void ws_json_require(WsJsonReader *reader, const char *key);
void ws_json_refuse_unread(WsJsonReader *reader);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_json_reader_finish(WsJsonReader *reader, GError **error);
