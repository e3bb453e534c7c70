#include "devcontainer/commands.h"

static WsHook
hook_named(const char *name)
{
    WsHook hook = 0;
    while (!g_str_equal(ws_hook_name(hook), name))
        hook++;
    return hook;
}

static char *
expand(WsConfigReader *reader, const WsJsonc *node, const char *name, GError **error)
{
    return hook_named(name) == WS_HOOK_INITIALIZE
               ? ws_config_expand(reader, node->place, ws_jsonc_text(node), error)
               : ws_config_expand_for_session(reader, node->place, ws_jsonc_text(node), error);
}

static GStrv
read_script(WsConfigReader *reader, const WsJsonc *node, const char *name, GError **error)
{
    g_autofree char *script = expand(reader, node, name, error);
    if (script == NULL)
        return NULL;
    return *script == '\0' ? g_new0(char *, 1)
                           : g_strdupv((char *[]){"/bin/sh", "-c", script, NULL});
}

static GStrv
read_words(WsConfigReader *reader, const WsJsonc *node, const char *name, GError **error)
{
    g_auto(GStrv) argv = g_new0(char *, node->children->len + 1);
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *word = node->children->pdata[i];
        if (!ws_jsonc_is(word, json_type_string))
            return ws_fail_null_at(
                error, word->place,
                "each word of a command in \"%s\" must be a string, in double quotes", name);
        argv[i] = expand(reader, word, name, error);
        if (argv[i] == NULL)
            return NULL;
    }
    if (g_strcmp0(argv[0], "") == 0)
        return ws_fail_null_at(error, node->place, "a command in \"%s\" names no program", name);
    return g_steal_pointer(&argv);
}

/* An empty command adds nothing. */
static gboolean
add_command(WsConfigReader *reader, GPtrArray *step, const WsJsonc *node, const WsJsonc *property,
            GError **error)
{
    g_auto(GStrv) argv = NULL;
    if (node->value == NULL)
        return TRUE;
    if (ws_jsonc_is(node, json_type_string))
        argv = read_script(reader, node, property->key, error);
    else if (ws_jsonc_is(node, json_type_array))
        argv = read_words(reader, node, property->key, error);
    else
        ws_place_set_error(error, node->place, "\"%s.%s\" must be a string or an array",
                           property->key, node->key);

    if (argv == NULL)
        return FALSE;
    if (argv[0] != NULL)
        ws_step_take(step, node == property ? NULL : g_strdup(node->key), g_steal_pointer(&argv));
    return TRUE;
}

static GPtrArray *
read_step(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    g_autoptr(GPtrArray) step = ws_step_new();
    if (!ws_jsonc_is(node, json_type_object))
        return add_command(reader, step, node, node, error) ? g_steal_pointer(&step) : NULL;
    for (guint i = 0; i < node->children->len; i++) {
        if (!add_command(reader, step, node->children->pdata[i], node, error))
            return NULL;
    }
    return g_steal_pointer(&step);
}

gboolean
ws_config_read_hook(WsConfigReader *reader, const WsJsonc *node, GError **error)
{
    WsHook hook = hook_named(node->key);
    if (hook == WS_HOOK_INITIALIZE && !reader->run_initialize) {
        ws_config_warn(reader, node->key_place,
                       "\"%s\" is skipped, as it would run on this host; to run it, use "
                       "--run-initialize",
                       node->key);
        return TRUE;
    }

    g_autoptr(GPtrArray) step = read_step(reader, node, error);
    if (step == NULL)
        return FALSE;
    if (step->len > 0)
        g_ptr_array_add(reader->layer->hooks[hook], g_steal_pointer(&step));
    return TRUE;
}
