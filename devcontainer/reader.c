#include "devcontainer/reader.h"

#include <string.h>

#include "devcontainer/host-paths.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"
#include "devcontainer/spelling.h"

WsConfigReader
ws_config_reader(WsPlan *plan, WsPlan *layer)
{
    return (WsConfigReader){
        .plan = plan,
        .layer = layer,
        .withheld = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .expansion.withheld = g_ptr_array_new_with_free_func(g_free),
    };
}

void
ws_config_reader_clear(WsConfigReader *reader)
{
    g_hash_table_unref(reader->withheld);
    g_ptr_array_unref(reader->expansion.withheld);
}

gboolean
ws_config_is_label(const WsConfigReader *reader)
{
    return reader->layer != reader->plan;
}

static void
warn_of_withheld(WsConfigReader *reader, WsPlace place)
{
    GPtrArray *names = reader->expansion.withheld;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!g_hash_table_add(reader->withheld, g_strdup(name)))
            continue;
        if (ws_list_has((const char *const *)reader->plan->secrets, name))
            ws_config_warn(reader, place,
                           "${localEnv:%s} is taken as unset here, as a secret reaches only the "
                           "workspace's variables and commands; --env %s passes in a value",
                           name, name);
        else
            ws_config_warn(reader, place,
                           "${localEnv:%s} is taken as unset; to pass it in, use --env %s", name,
                           name);
    }
    g_ptr_array_set_size(names, 0);
}

char *
ws_config_expand(WsConfigReader *reader, WsPlace place, const char *text, GError **error)
{
    reader->expansion.nameless = FALSE;
    reader->expansion.has_gap = FALSE;
    g_autofree char *expanded = ws_expand_local(&reader->expansion, text, reader->plan);
    warn_of_withheld(reader, place);
    if (reader->expansion.nameless)
        return ws_fail_null_at(error, place,
                               "${localEnv}, ${env} and ${containerEnv} need the name of a "
                               "variable, as in ${localEnv:NAME}");
    if (reader->expansion.overflowed)
        return ws_fail_null_at(error, place, "the variables expand to more than %d MiB",
                               WS_EXPANSION_MAX_MIB);
    return g_steal_pointer(&expanded);
}

char *
ws_config_expand_for_session(WsConfigReader *reader, WsPlace place, const char *text,
                             GError **error)
{
    reader->expansion.keeps_secrets = TRUE;
    char *expanded = ws_config_expand(reader, place, text, error);
    reader->expansion.keeps_secrets = FALSE;
    return expanded;
}

char *
ws_config_string(WsConfigReader *reader, const WsJsonc *node, const char *what, GError **error)
{
    if (!ws_jsonc_is(node, json_type_string))
        return ws_fail_null_at(error, node->place, "%s must be a string, in double quotes", what);
    return ws_config_expand(reader, node->place, ws_jsonc_text(node), error);
}

char *
ws_config_source_path(WsConfigReader *reader, WsPlace place, const char *base, const char *path)
{
    char *inside = ws_source_path(reader->plan, base, path);
    if (inside == NULL)
        ws_config_refuse(reader, place,
                         "\"%.200s\" is outside the source, where a config can read nothing; move "
                         "it in, or give a folder that holds it as the source",
                         path);
    return inside != NULL ? inside : g_strdup(".");
}

gboolean
ws_config_set_user(char **user, WsPlace place, const char *what, const char *name, GError **error)
{
    if (ws_has_control_character(name))
        return ws_fail_at(error, place, "\"%s\" holds a control character", what);
    g_autofree char *stripped = g_strstrip(g_strdup(name));
    if (*stripped != '\0') {
        g_free(*user);
        *user = g_steal_pointer(&stripped);
    }
    return TRUE;
}

void
ws_config_warn_unknown(WsConfigReader *reader, WsPlace place, const char *name, const char *what,
                       const char *const *known)
{
    gboolean is_shown = reader->plan->warnings->len < WS_PLAN_MAX_WARNINGS;
    const char *nearest = is_shown ? ws_nearest_name(name, known) : NULL;
    g_autofree char *hint =
        nearest != NULL ? g_strdup_printf("; did you mean \"%s\"?", nearest) : g_strdup("");
    ws_config_warn(reader, place, "\"%.200s\" is not %s, and was skipped%s", name, what, hint);
}

void
ws_config_take_refusal(WsConfigReader *reader, char *refusal)
{
    if (reader->plan->refusal == NULL)
        reader->plan->refusal = g_strdup(refusal);
    ws_plan_take_warning(reader->plan, refusal);
}

gboolean
ws_config_check_type(const WsJsonc *node, WsTypes types, GError **error)
{
    static const WsKey names[] = {
        {"true or false", WS_TYPE_BOOLEAN}, {"a whole number", WS_TYPE_INTEGER},
        {"a string", WS_TYPE_STRING},       {"an array", WS_TYPE_ARRAY},
        {"an object", WS_TYPE_OBJECT},
    };
    if ((types & (1U << json_object_get_type(node->value))) != 0)
        return TRUE;

    g_autoptr(GString) expected = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        if ((types & names[i].types) != 0)
            g_string_append_printf(expected, "%s%s", expected->len > 0 ? " or " : "",
                                   names[i].name);
    }
    return ws_fail_at(error, node->place, "\"%.200s\" must be %s", node->key, expected->str);
}

gboolean
ws_config_check_strings(WsConfigReader *reader, const WsJsonc *array, GError **error)
{
    for (guint i = 0; i < array->children->len; i++) {
        const WsJsonc *item = array->children->pdata[i];
        if (!ws_jsonc_is(item, json_type_string))
            return ws_fail_at(error, item->place, "each item of \"%s\" must be a string",
                              array->key);
    }
    return TRUE;
}

gboolean
ws_config_check_name(const WsJsonc *map, const WsJsonc *member, GError **error)
{
    return (*member->key != '\0' && strchr(member->key, '=') == NULL) ||
           ws_fail_at(error, member->key_place,
                      "a name in \"%.200s\" can neither be empty nor hold =", map->key);
}

static void
warn_of_key(WsConfigReader *reader, const WsJsonc *member, const char *what, const WsKey *keys)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; keys->name != NULL; keys++)
        g_strv_builder_add(builder, keys->name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *kind = g_strconcat("a property of ", what, NULL);
    ws_config_warn_unknown(reader, member->key_place, member->key, kind,
                           (const char *const *)names);
}

gboolean
ws_config_check_keys(WsConfigReader *reader, const WsJsonc *object, const char *what,
                     const WsKey *keys, GError **error)
{
    for (guint i = 0; i < object->children->len; i++) {
        const WsJsonc *member = object->children->pdata[i];
        const WsKey *key = keys;
        while (key->name != NULL && !g_str_equal(key->name, member->key))
            key++;
        if (key->name == NULL)
            warn_of_key(reader, member, what, keys);
        else if (member->value != NULL && !ws_config_check_type(member, key->types, error))
            return FALSE;
    }
    return TRUE;
}
