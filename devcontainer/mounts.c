#include "devcontainer/mounts.h"

#include <string.h>

#include "devcontainer/lists.h"

#define KEYS                                                                                       \
    "type", "source", "src", "target", "dst", "destination", "readonly", "ro", "volume-subpath"

/* These tune a host's file sharing, labels or drivers, and there are none. */
#define IDLE_KEYS                                                                                  \
    "consistency", "bind-propagation", "bind-recursive", "bind-nonrecursive", "relabel", "z",      \
        "rw", "volume-label", "volume-nocopy", "tmpfs-size", "tmpfs-mode", "external"

/* The parts of a mount, with their variables unexpanded. */
typedef struct {
    char *type;
    char *source;
    char *target;
    char *subpath;
    gboolean is_read_only;
    gboolean is_needed; /* a gap in its target does not skip it */
} Parts;

static void
parts_clear(Parts *parts)
{
    g_free(parts->type);
    g_free(parts->source);
    g_free(parts->target);
    g_free(parts->subpath);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_clear)

/* Takes the next field of *@text, up to a @separator that is neither in double quotes nor in a
 * variable. Fields are parted before they are expanded, so that a folder's name may hold one. */
static char *
take_field(const char **text, char separator)
{
    GString *field = g_string_new(NULL);
    gboolean is_quoted = FALSE;
    gboolean is_variable = FALSE;
    const char *at = *text;
    for (; *at != '\0' && (is_quoted || is_variable || *at != separator); at++) {
        is_variable = is_variable ? *at != '}' : g_str_has_prefix(at, "${");
        if (*at == '"')
            is_quoted = !is_quoted;
        else
            g_string_append_c(field, *at);
    }
    *text = *at == separator ? at + 1 : at;
    return g_strstrip(g_string_free(field, FALSE));
}

/* @value is NULL for a bare key. */
static void
set_part(WsConfigReader *reader, WsPlace place, Parts *parts, const char *key, const char *value)
{
    char **slot = g_str_equal(key, "type")                            ? &parts->type
                  : WS_IS_ONE_OF(key, "source", "src")                ? &parts->source
                  : WS_IS_ONE_OF(key, "target", "dst", "destination") ? &parts->target
                  : g_str_equal(key, "volume-subpath")                ? &parts->subpath
                                                                      : NULL;
    if (slot != NULL) {
        g_free(*slot);
        *slot = g_strdup(value != NULL ? value : "");
    } else if (WS_IS_ONE_OF(key, "readonly", "ro")) {
        parts->is_read_only = !WS_IS_ONE_OF(value, "false", "False", "FALSE", "0");
    } else if (!WS_IS_ONE_OF(key, "", IDLE_KEYS)) {
        ws_config_warn_unknown(reader, place, key, "an option of a mount",
                               (const char *[]){KEYS, IDLE_KEYS, NULL});
    }
}

/* Says whether a variable in it had neither a value nor a default. */
static gboolean
expand_part(WsConfigReader *reader, WsPlace place, char **part, gboolean *out_is_unknown,
            GError **error)
{
    if (*part == NULL)
        return TRUE;
    g_autofree char *unexpanded = *part;
    *part = ws_config_expand(reader, place, unexpanded, error);
    *out_is_unknown |= reader->expansion.has_gap;
    return *part != NULL;
}

/* A variable that is not granted leaves a gap. What remains of a path is then some other path,
 * such as / or /tmp, and must not be used. */
static gboolean
resolve(WsConfigReader *reader, WsPlace place, Parts *parts, WsMount **out_mount, GError **error)
{
    gboolean is_unknown = FALSE;
    gboolean is_source_unknown = FALSE;
    if (!expand_part(reader, place, &parts->type, &is_unknown, error) ||
        !expand_part(reader, place, &parts->source, &is_source_unknown, error) ||
        !expand_part(reader, place, &parts->target, &is_unknown, error) ||
        !expand_part(reader, place, &parts->subpath, &is_unknown, error))
        return FALSE;
    is_unknown |= parts->target != NULL && strstr(parts->target, "${containerEnv:") != NULL;
    if (is_unknown && !parts->is_needed) {
        ws_config_warn_of_gap(reader, place, "this mount");
        *out_mount = NULL;
        return TRUE;
    }

    gboolean is_bind = g_strcmp0(parts->type, "bind") == 0;
    WsMountRequest request = {
        .type = parts->type,
        .source = is_source_unknown && !is_bind ? NULL : parts->source,
        .target = parts->target,
        .subpath = parts->subpath,
        .is_read_only = parts->is_read_only,
        .is_source_unknown = is_source_unknown,
    };
    g_autofree char *where = ws_place_name(place);
    return ws_mount_resolve(reader->plan, &request, where, out_mount, error);
}

static gboolean
add(WsConfigReader *reader, WsPlace place, Parts *parts, GError **error)
{
    if (reader->layer->mounts->len >= WS_PLAN_MAX_MOUNTS)
        return ws_fail_at(error, place, "there can be %d mounts at most", WS_PLAN_MAX_MOUNTS);
    WsMount *mount = NULL;
    if (!resolve(reader, place, parts, &mount, error))
        return FALSE;
    if (mount != NULL)
        ws_mounts_take(reader->layer->mounts, mount);
    return TRUE;
}

static void
parse_fields(WsConfigReader *reader, WsPlace place, const char *text, Parts *parts)
{
    while (*text != '\0') {
        g_autofree char *field = take_field(&text, ',');
        char *value = field;
        g_autofree char *key = g_ascii_strdown(strsep(&value, "="), -1);
        set_part(reader, place, parts, key, value);
    }
}

gboolean
ws_config_parse_mount(WsConfigReader *reader, WsPlace place, const char *text, WsMount **out_mount,
                      GError **error)
{
    g_auto(Parts) parts = {.is_needed = TRUE};
    parse_fields(reader, place, text, &parts);
    return resolve(reader, place, &parts, out_mount, error);
}

/* A mount that is all one variable has to be expanded before it is parted. */
static char *
expand_if_whole(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    gboolean is_whole = g_str_has_prefix(text, "${") && strcspn(text, "}") + 1 == strlen(text);
    return is_whole ? ws_config_expand(reader, place, text, error) : g_strdup(text);
}

gboolean
ws_config_add_mount(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    g_autofree char *whole = expand_if_whole(reader, place, text, error);
    if (whole == NULL || *whole == '\0')
        return whole != NULL;
    g_auto(Parts) parts = {0};
    parse_fields(reader, place, whole, &parts);
    return add(reader, place, &parts, error);
}

static gboolean
has_read_only_option(const char *options)
{
    g_auto(GStrv) list = g_strsplit(options, ",", -1);
    return ws_list_has((const char *const *)list, "ro");
}

/* Docker takes a source for a path unless it could be a volume's name. */
static gboolean
is_path(WsConfigReader *reader, const char *source)
{
    WsExpansion expansion = {0};
    g_autofree char *expanded = ws_expand_local(&expansion, source, reader->plan);
    return expansion.has_gap || *expanded == '.' || strchr(expanded, '/') != NULL ||
           g_str_equal(expanded, reader->plan->local_folder);
}

/* [SOURCE:]TARGET[:OPTIONS] */
gboolean
ws_config_add_volume(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    g_autofree char *whole = expand_if_whole(reader, place, text, error);
    if (whole == NULL || *whole == '\0')
        return whole != NULL;
    text = whole;
    g_auto(Parts) parts = {.target = take_field(&text, ':')};
    if (*text != '\0') {
        parts.source = parts.target;
        parts.target = take_field(&text, ':');
        parts.type = g_strdup(is_path(reader, parts.source) ? "bind" : "volume");
        parts.is_read_only = has_read_only_option(text);
    }
    return add(reader, place, &parts, error);
}

/* TARGET[:OPTIONS] */
gboolean
ws_config_add_tmpfs(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    g_auto(Parts) parts = {.type = g_strdup("tmpfs"), .target = take_field(&text, ':')};
    parts.is_read_only = has_read_only_option(text);
    return add(reader, place, &parts, error);
}

static gboolean
add_object(WsConfigReader *reader, const WsJsonc *object, GError **error)
{
    g_auto(Parts) parts = {0};
    for (guint i = 0; i < object->children->len; i++) {
        const WsJsonc *member = object->children->pdata[i];
        if (member->value == NULL)
            continue;
        gboolean is_text = WS_IS_ONE_OF(member->key, "type", "source", "target");
        if (is_text && !ws_config_check_type(member, WS_TYPE_STRING, error))
            return FALSE;
        set_part(reader, member->key_place, &parts, member->key,
                 json_object_get_string(member->value));
    }
    return add(reader, object->place, &parts, error);
}

gboolean
ws_config_read_mounts(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *item = node->children->pdata[i];
        gboolean is_object = ws_jsonc_is(item, json_type_object);
        if (!is_object && !ws_jsonc_is(item, json_type_string))
            return ws_fail_at(error, item->place,
                              "each item of \"mounts\" must be a string or an object");
        if (is_object ? !add_object(reader, item, error)
                      : !ws_config_add_mount(reader, item->place, ws_jsonc_text(item), error))
            return FALSE;
    }
    return TRUE;
}
