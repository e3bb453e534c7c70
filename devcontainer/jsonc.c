/* Three passes over the text. The first blanks out what JSONC adds to JSON, keeping every offset,
 * and refuses what json-c would let through. json-c then parses the result. The last
 * walks the text again beside json-c's tree, which has no positions, to give it some.
 *
 * json-c's own support for comments is no use: it does not see the end of one that closes with two
 * stars, and silently drops the members that follow. */
#include "devcontainer/jsonc.h"

#include <string.h>

#define PUNCTUATION "{}[]:,"
#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-._"
#define BYTE_ORDER_MARK 0xfeff

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

typedef struct {
    const char *file;
    const char *text;
    char *json; /* @text, being turned into plain JSON of the same length */
    gsize at;

    /* for the last pass */
    WsPlace place;
    gsize place_offset;
    guint value_count;
} Parser;

static WsPlace
place_of(const Parser *parser, gsize offset)
{
    return ws_place_at(parser->file, parser->text, offset);
}

static void
blank(Parser *parser, gsize length)
{
    memset(parser->json + parser->at, ' ', length);
    parser->at += length;
}

static gboolean
blank_space_and_comments(Parser *parser, GError **error)
{
    for (;;) {
        const char *at = parser->text + parser->at;
        gunichar c = g_utf8_get_char(at);
        if (g_unichar_isspace(c) || c == BYTE_ORDER_MARK) {
            blank(parser, g_utf8_next_char(at) - at);
        } else if (at[0] == '/' && at[1] == '/') {
            blank(parser, strcspn(at, "\r\n"));
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            if (end == NULL)
                return ws_fail_at(error, place_of(parser, parser->at), "this comment never ends");
            blank(parser, end + 2 - at);
        } else {
            return TRUE;
        }
    }
}

static gboolean
check_escape(const Parser *parser, GError **error)
{
    const char *escape = parser->text + parser->at + 1;
    if (strncmp(escape, "u0000", 5) == 0)
        return ws_fail_at(error, place_of(parser, parser->at), "a string cannot hold a NUL");

    gboolean is_known = *escape != '\0' && strchr("\"\\/bfnrtu", *escape) != NULL;
    for (int i = 1; is_known && *escape == 'u' && i <= 4; i++)
        is_known = g_ascii_isxdigit(escape[i]);
    return is_known || ws_fail_at(error, place_of(parser, parser->at),
                                  "this is not an escape of JSON; write a backslash as \\\\");
}

static gboolean
pass_string(Parser *parser, GError **error)
{
    gsize start = parser->at++;
    for (char c; (c = parser->text[parser->at]) != '"'; parser->at += c == '\\' ? 2 : 1) {
        if (c == '\0' || c == '\n' || c == '\r')
            return ws_fail_at(error, place_of(parser, start),
                              "this string does not end on its line");
        if (c == '\\' && !check_escape(parser, error))
            return FALSE;
    }
    parser->at++;
    return TRUE;
}

static gboolean
is_literal(const char *word)
{
    static GRegex *literal;
    if (g_once_init_enter(&literal)) {
        const char *pattern = "^(true|false|null|-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?)$";
        g_once_init_leave(&literal, g_regex_new(pattern, 0, 0, NULL));
    }
    return g_regex_match(literal, word, 0, NULL);
}

static gboolean
pass_word(Parser *parser, GError **error)
{
    const char *start = parser->text + parser->at;
    gsize length = strspn(start, WORD_CHARACTERS);
    g_autofree char *word = length > 0 ? g_strndup(start, length) : g_utf8_substring(start, 0, 1);
    if (is_literal(word)) {
        /* In JavaScript, and so to the reference implementation, 3000.0 is a whole number. */
        const char *point = strchr(word, '.');
        if (point != NULL && point[1 + strspn(point + 1, "0")] == '\0')
            memset(parser->json + parser->at + (point - word), ' ', strlen(point));
        parser->at += length;
        return TRUE;
    }

    WsPlace place = place_of(parser, parser->at);
    if ((guchar)*start >= 0x80 || g_ascii_iscntrl(*start))
        return ws_fail_at(error, place, "unexpected U+%04X; text goes in straight double quotes",
                          g_utf8_get_char(start));
    return ws_fail_at(error, place, "unexpected %.40s; %s", word,
                      *start == '#' ? "a comment starts with //" : "text goes in double quotes");
}

static gboolean
make_plain(Parser *parser, GError **error)
{
    char previous = '\0';
    gsize spare_comma = 0; /* where the previous token is, if it is a comma after a value */
    while (blank_space_and_comments(parser, error)) {
        char c = parser->text[parser->at];
        if (c == '\0')
            return previous != '\0' ||
                   ws_fail_at(error, place_of(parser, 0), "there is no JSON here, not even {}");

        if (spare_comma > 0 && (c == '}' || c == ']'))
            parser->json[spare_comma] = ' ';
        gboolean follows_value = strchr("{[:,", previous) == NULL;
        spare_comma = c == ',' && follows_value ? parser->at : 0;
        previous = c;

        if (strchr(PUNCTUATION, c) != NULL)
            parser->at++;
        else if (!(c == '"' ? pass_string(parser, error) : pass_word(parser, error)))
            return FALSE;
    }
    return FALSE;
}

static const char *
explain(enum json_tokener_error code)
{
    switch (code) {
    case json_tokener_error_depth:
        return "values are nested more than " G_STRINGIFY(WS_JSONC_MAX_DEPTH) " deep";
    case json_tokener_error_parse_eof:
        return "the text ends before every { and [ is closed";
    case json_tokener_error_parse_array:
        return "expected a comma or ]";
    case json_tokener_error_parse_object_value_sep:
        return "expected a comma or }";
    case json_tokener_error_parse_object_key_sep:
        return "expected a colon";
    case json_tokener_error_parse_object_key_name:
        return "expected a name in double quotes";
    default:
        return "expected a value";
    }
}

static gboolean
parse_plain(const Parser *parser, json_object **out_value, GError **error)
{
    gsize size = strlen(parser->json);
    g_autoptr(json_tokener) tokener = json_tokener_new_ex(WS_JSONC_MAX_DEPTH);
    /* Not strict: the first pass left nothing that it would add, and later versions of json-c
     * then refuse a tab in a string. The terminator tells json-c that the text has ended. */
    g_autoptr(json_object) value = json_tokener_parse_ex(tokener, parser->json, (int)size + 1);
    enum json_tokener_error code = json_tokener_get_error(tokener);
    gsize end = MIN(size, json_tokener_get_parse_end(tokener));
    if (code != json_tokener_success)
        return ws_fail_at(error, place_of(parser, end), "%s", explain(code));

    end += strspn(parser->json + end, " ");
    if (end < size)
        return ws_fail_at(error, place_of(parser, end), "there is more after the end of the JSON");
    *out_value = g_steal_pointer(&value);
    return TRUE;
}

/* Moves to the next key, value or closing bracket of text that is known to be valid. */
static char
next_token(Parser *parser)
{
    parser->at += strspn(parser->json + parser->at, " ,:");
    ws_place_advance(&parser->place, parser->text, parser->place_offset, parser->at);
    parser->place_offset = parser->at;
    return parser->json[parser->at];
}

static char *
take_key(Parser *parser)
{
    gsize start = parser->at;
    pass_string(parser, NULL);
    g_autofree char *quoted = g_strndup(parser->json + start, parser->at - start);
    g_autoptr(json_object) key = json_tokener_parse(quoted);
    return g_strdup(json_object_get_string(key));
}

static WsJsonc *locate(Parser *parser, json_object *value, GError **error);

/* Where a key is repeated, json-c keeps the last value. So the earlier text is walked beside a
 * value that may not match it, and its node is then replaced. */
static gboolean
locate_members(Parser *parser, WsJsonc *node, GError **error)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (parser->at++; next_token(parser) != '}';) {
        WsPlace key_place = parser->place;
        g_autofree char *key = take_key(parser);
        WsJsonc *member = locate(parser, json_object_object_get(node->value, key), error);
        if (member == NULL)
            return FALSE;
        member->key = g_steal_pointer(&key);
        member->key_place = key_place;

        gpointer index = NULL;
        member->is_repeated = g_hash_table_lookup_extended(indexes, member->key, NULL, &index);
        if (member->is_repeated) {
            ws_jsonc_free(node->children->pdata[GPOINTER_TO_UINT(index)]);
            node->children->pdata[GPOINTER_TO_UINT(index)] = member;
        } else {
            g_hash_table_insert(indexes, g_strdup(member->key),
                                GUINT_TO_POINTER(node->children->len));
            g_ptr_array_add(node->children, member);
        }
    }
    parser->at++;
    return TRUE;
}

static gboolean
locate_items(Parser *parser, WsJsonc *node, GError **error)
{
    gboolean is_array = ws_jsonc_is(node, json_type_array);
    for (parser->at++; next_token(parser) != ']';) {
        guint index = node->children->len;
        json_object *value = is_array ? json_object_array_get_idx(node->value, index) : NULL;
        WsJsonc *item = locate(parser, value, error);
        if (item == NULL)
            return FALSE;
        g_ptr_array_add(node->children, item);
    }
    parser->at++;
    return TRUE;
}

static WsJsonc *
locate(Parser *parser, json_object *value, GError **error)
{
    char first = next_token(parser);
    if (++parser->value_count > WS_JSONC_MAX_VALUES)
        return ws_fail_null_at(error, parser->place, "there are more than %d values",
                               WS_JSONC_MAX_VALUES);

    g_autoptr(WsJsonc) node = g_new0(WsJsonc, 1);
    node->value = json_object_get(value);
    node->place = parser->place;
    node->children = g_ptr_array_new_with_free_func((GDestroyNotify)ws_jsonc_free);
    gboolean located = first == '{'   ? locate_members(parser, node, error)
                       : first == '[' ? locate_items(parser, node, error)
                       : first == '"' ? pass_string(parser, error)
                                      : pass_word(parser, error);
    return located ? g_steal_pointer(&node) : NULL;
}

WsJsonc *
ws_jsonc_parse(const char *file, const char *text, GError **error)
{
    Parser parser = {.file = file, .text = text, .place = {file, 1, 1}};
    const char *bad = NULL;
    gsize size = strlen(text);
    if (size > WS_JSONC_MAX_BYTES)
        return ws_fail_null_at(error, parser.place, "this is larger than %d MiB", WS_JSONC_MAX_MIB);
    if (!g_utf8_validate(text, -1, &bad))
        return ws_fail_null_at(error, place_of(&parser, bad - text), "this is not UTF-8");

    g_autofree char *json = g_strndup(text, size);
    g_autoptr(json_object) value = NULL;
    parser.json = json;
    if (!make_plain(&parser, error) || !parse_plain(&parser, &value, error))
        return NULL;
    parser.at = 0;
    return locate(&parser, value, error);
}

void
ws_jsonc_free(WsJsonc *node)
{
    if (node == NULL)
        return;
    g_ptr_array_unref(node->children);
    json_object_put(node->value);
    g_free(node->key);
    g_free(node);
}

gboolean
ws_jsonc_is(const WsJsonc *node, json_type type)
{
    return json_object_is_type(node->value, type);
}

gboolean
ws_jsonc_is_empty(const WsJsonc *node)
{
    if (ws_jsonc_is(node, json_type_array) || ws_jsonc_is(node, json_type_object))
        return node->children->len == 0;
    return node->value == NULL ||
           (ws_jsonc_is(node, json_type_string) && *ws_jsonc_text(node) == '\0');
}

const char *
ws_jsonc_text(const WsJsonc *node)
{
    g_assert(ws_jsonc_is(node, json_type_string));
    return json_object_get_string(node->value);
}

const WsJsonc *
ws_jsonc_member(const WsJsonc *node, const char *key)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *member = node->children->pdata[i];
        if (member->value != NULL && g_strcmp0(member->key, key) == 0)
            return member;
    }
    return NULL;
}

guint
ws_jsonc_count(const WsJsonc *node)
{
    return ws_jsonc_is(node, json_type_array) ? node->children->len : 1;
}

const WsJsonc *
ws_jsonc_item(const WsJsonc *node, guint index)
{
    return ws_jsonc_is(node, json_type_array) ? node->children->pdata[index] : node;
}
