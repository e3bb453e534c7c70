#include "devcontainer/reader.h"

WsConfigReader
ws_config_reader(WsPlan *plan, WsPlan *layer)
{
    return (WsConfigReader){
        .plan = plan,
        .layer = layer,
        .refusals = g_string_new(NULL),
        .withheld = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .expansion.withheld = g_ptr_array_new_with_free_func(g_free),
    };
}

void
ws_config_reader_clear(WsConfigReader *reader)
{
    g_string_free(reader->refusals, TRUE);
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
        if (g_hash_table_add(reader->withheld, g_strdup(name)))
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
ws_config_string(WsConfigReader *reader, const WsJsonc *node, const char *what, GError **error)
{
    if (!ws_jsonc_is(node, json_type_string))
        return ws_fail_null_at(error, node->place, "%s must be a string, in double quotes", what);
    return ws_config_expand(reader, node->place, ws_jsonc_text(node), error);
}

void
ws_config_refuse(WsConfigReader *reader, WsPlace place, const char *what, const char *why)
{
    if (ws_config_is_label(reader)) {
        ws_config_warn(reader, place, "%s is not supported yet, and was skipped", what);
        return;
    }
    g_autofree char *line = ws_place_format(place, "%s is not supported yet: %s", what, why);
    g_string_append_printf(reader->refusals, "%s%s", reader->refusals->len > 0 ? "\n" : "", line);
}

gboolean
ws_config_reader_finish(const WsConfigReader *reader, GError **error)
{
    return reader->refusals->len == 0 ||
           ws_fail(error, WS_ERROR_UNSUPPORTED, "%s", reader->refusals->str);
}
