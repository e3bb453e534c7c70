#include "devcontainer/feature.h"

#include <string.h>

#include "devcontainer/jsonc.h"

#define TYPE(name) (1U << json_type_##name)
#define COMMAND (TYPE(string) | TYPE(array) | TYPE(object))
#define A_COMMAND "a string, an array or an object"
#define SOME_STRINGS "an array of strings"

typedef gboolean (*Read)(WsFeature *self, const WsJsonc *node, GError **error);

static void
option_free(gpointer data)
{
    WsFeatureOption *option = data;
    g_free(option->name);
    g_free(option->fallback);
    g_strfreev(option->choices);
    g_free(option);
}

static void
append(GStrv *list, char *taken)
{
    guint count = *list != NULL ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = taken;
    (*list)[count + 1] = NULL;
}

/* A boolean or a number is taken as it is written, and an array as its items with commas. */
static char *
value_text(const WsJsonc *node, GError **error)
{
    if (node->value == NULL || ws_jsonc_is(node, json_type_object))
        return ws_fail_null_at(error, node->place, "this must be a string or a boolean");
    if (!ws_jsonc_is(node, json_type_array))
        return g_strdup(json_object_get_string(node->value));
    g_auto(GStrv) items = g_new0(char *, node->children->len + 1);
    for (guint i = 0; i < node->children->len; i++) {
        if ((items[i] = value_text(node->children->pdata[i], error)) == NULL)
            return NULL;
    }
    return g_strjoinv(",", items);
}

static gboolean
read_strings(GStrv *list, const WsJsonc *node, GError **error)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *item = node->children->pdata[i];
        if (!ws_jsonc_is(item, json_type_string))
            return ws_fail_at(error, item->place, "each item of \"%s\" must be a string",
                              node->key);
        append(list, g_strdup(ws_jsonc_text(item)));
    }
    return TRUE;
}

static gboolean
check_name(const WsJsonc *member, GError **error)
{
    return (*member->key != '\0' && strchr(member->key, '=') == NULL) ||
           ws_fail_at(error, member->key_place, "a name cannot be empty, or have \"=\" in it");
}

/* The members of an object, as NAME=VALUE. */
static gboolean
read_assignments(GStrv *list, const WsJsonc *node, GError **error)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *member = node->children->pdata[i];
        if (member->value == NULL)
            continue;
        g_autofree char *value = check_name(member, error) ? value_text(member, error) : NULL;
        if (value == NULL)
            return FALSE;
        append(list, g_strconcat(member->key, "=", value, NULL));
    }
    return TRUE;
}

static gboolean
read_choices(WsFeatureOption *option, const WsJsonc *node, GError **error)
{
    if (!ws_jsonc_is(node, json_type_array))
        return ws_fail_at(error, node->place, "\"enum\" must be an array");
    for (guint i = 0; i < node->children->len; i++) {
        char *choice = value_text(node->children->pdata[i], error);
        if (choice == NULL)
            return FALSE;
        append(&option->choices, choice);
    }
    return TRUE;
}

static gboolean
read_options(WsFeature *self, const WsJsonc *node, GError **error)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *member = node->children->pdata[i];
        if (!check_name(member, error))
            return FALSE;
        if (!ws_jsonc_is(member, json_type_object))
            return ws_fail_at(error, member->place,
                              "an option must be an object, with a \"type\" and a \"default\"");
        WsFeatureOption *option = g_new0(WsFeatureOption, 1);
        option->name = g_strdup(member->key);
        g_ptr_array_add(self->options, option);
        const WsJsonc *fallback = ws_jsonc_member(member, "default");
        const WsJsonc *choices = ws_jsonc_member(member, "enum");
        if ((fallback != NULL && (option->fallback = value_text(fallback, error)) == NULL) ||
            (choices != NULL && !read_choices(option, choices, error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean
read_depends_on(WsFeature *self, const WsJsonc *node, GError **error)
{
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *member = node->children->pdata[i];
        WsPlace place = member->key_place;
        WsFeatureRequest *request = g_new0(WsFeatureRequest, 1);
        request->reference = g_strdup(member->key);
        request->options = g_new0(char *, 1);
        request->place = g_strdup_printf("%s:%u:%u", place.file, place.line, place.column);
        g_ptr_array_add(self->depends_on, request);
        if (ws_jsonc_is(member, json_type_string))
            append(&request->options, g_strconcat("version=", ws_jsonc_text(member), NULL));
        else if (!ws_jsonc_is(member, json_type_object) && !ws_jsonc_is(member, json_type_boolean))
            return ws_fail_at(error, member->place, "this must be an object of options");
        if (!read_assignments(&request->options, member, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
read_id(WsFeature *self, const WsJsonc *node, GError **error)
{
    append(&self->ids, g_strdup(ws_jsonc_text(node)));
    return TRUE;
}

static gboolean
read_former_ids(WsFeature *self, const WsJsonc *node, GError **error)
{
    return read_strings(&self->ids, node, error);
}

static gboolean
read_deprecated(WsFeature *self, const WsJsonc *node, GError **error)
{
    self->is_deprecated = json_object_get_boolean(node->value);
    return TRUE;
}

static gboolean
read_container_env(WsFeature *self, const WsJsonc *node, GError **error)
{
    return read_assignments(&self->container_env, node, error);
}

static gboolean
read_installs_after(WsFeature *self, const WsJsonc *node, GError **error)
{
    return read_strings(&self->installs_after, node, error);
}

/* What is inside the value is checked when a plan reads the label. */
static gboolean
pass_on(WsFeature *self, const WsJsonc *node, GError **error)
{
    json_object_object_add(self->fragment, node->key, json_object_get(node->value));
    return TRUE;
}

static const struct {
    const char *key;
    guint types;
    const char *expected;
    Read read;
} properties[] = {
    {"id", TYPE(string), "a string", read_id},
    {"currentId", TYPE(string), "a string", read_id},
    {"legacyIds", TYPE(array), SOME_STRINGS, read_former_ids},
    {"deprecated", TYPE(boolean), "true or false", read_deprecated},
    {"options", TYPE(object), "an object", read_options},
    {"containerEnv", TYPE(object), "an object", read_container_env},
    {"dependsOn", TYPE(object), "an object, like \"features\"", read_depends_on},
    {"installsAfter", TYPE(array), SOME_STRINGS, read_installs_after},
    {"init", TYPE(boolean), "true or false", pass_on},
    {"privileged", TYPE(boolean), "true or false", pass_on},
    {"capAdd", TYPE(array), SOME_STRINGS, pass_on},
    {"securityOpt", TYPE(array), SOME_STRINGS, pass_on},
    {"entrypoint", TYPE(string), "a string", pass_on},
    {"mounts", TYPE(array), "an array", pass_on},
    {"customizations", TYPE(object), "an object", pass_on},
    {"onCreateCommand", COMMAND, A_COMMAND, pass_on},
    {"updateContentCommand", COMMAND, A_COMMAND, pass_on},
    {"postCreateCommand", COMMAND, A_COMMAND, pass_on},
    {"postStartCommand", COMMAND, A_COMMAND, pass_on},
    {"postAttachCommand", COMMAND, A_COMMAND, pass_on},
};

WsFeature *
ws_feature_parse(const char *file, const char *text, const char *digest, GError **error)
{
    g_autoptr(WsJsonc) root = ws_jsonc_parse(file, text, error);
    if (root == NULL)
        return NULL;
    if (!ws_jsonc_is(root, json_type_object))
        return ws_fail_null_at(error, root->place, "the file must hold an object");

    g_autoptr(WsFeature) self = g_new(WsFeature, 1);
    *self = (WsFeature){
        .digest = g_strdup(digest),
        .ids = g_new0(char *, 1),
        .options = g_ptr_array_new_with_free_func(option_free),
        .container_env = g_new0(char *, 1),
        .depends_on = g_ptr_array_new_with_free_func((GDestroyNotify)ws_feature_request_free),
        .installs_after = g_new0(char *, 1),
        .fragment = json_object_new_object(),
    };
    for (gsize i = 0; i < G_N_ELEMENTS(properties); i++) {
        const WsJsonc *member = ws_jsonc_member(root, properties[i].key);
        if (member == NULL || ws_jsonc_is_empty(member))
            continue;
        if ((properties[i].types & 1U << json_object_get_type(member->value)) == 0)
            return ws_fail_null_at(error, member->place, "\"%s\" must be %s", member->key,
                                   properties[i].expected);
        if (!properties[i].read(self, member, error))
            return NULL;
    }
    return g_steal_pointer(&self);
}

void
ws_feature_free(WsFeature *feature)
{
    g_free(feature->digest);
    g_strfreev(feature->ids);
    g_ptr_array_unref(feature->options);
    g_strfreev(feature->container_env);
    g_ptr_array_unref(feature->depends_on);
    g_strfreev(feature->installs_after);
    json_object_put(feature->fragment);
    g_free(feature);
}
