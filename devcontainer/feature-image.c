#include "devcontainer/feature-image.h"

#include <string.h>

#include "devcontainer/jsonc.h"

#define LABEL_KEY "devcontainer.metadata"
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define CONTAINER_ENV "containerEnv:"
#define MAX_ENV_KIB 128
#define MAX_ENV_SIZE ((gsize)MAX_ENV_KIB << 10)
#define MAX_NESTING 8

static const char *expand(GString *out, const char *text, GStrv env, guint depth);

/* Appends what the reference after a "${" stands for, and gives the text after its "}". */
static const char *
expand_braces(GString *out, const char *text, GStrv env, guint depth)
{
    /* This is not Docker's, but authors carry it over from devcontainer.json. */
    if (g_str_has_prefix(text, CONTAINER_ENV))
        text += strlen(CONTAINER_ENV);
    g_autofree char *name = g_strndup(text, strspn(text, NAME_CHARACTERS));
    const char *value = g_environ_getenv(env, name);
    const char *rest = text + strlen(name);
    gboolean has_colon = *rest == ':';
    gboolean is_set = value != NULL && !(has_colon && *value == '\0');
    rest += has_colon;
    char sign = *rest;
    rest += sign == '-' || sign == '+';

    g_autoptr(GString) word = g_string_new(NULL);
    rest = expand(word, rest, env, depth + 1);
    if (sign == '+' ? is_set : sign == '-' && !is_set)
        g_string_append(out, word->str);
    else if (is_set)
        g_string_append(out, value);
    return rest + (*rest == '}');
}

/* Stops at the end, at the "}" of the reference that it is in, or once @out is too long. */
static const char *
expand(GString *out, const char *text, GStrv env, guint depth)
{
    while (*text != '\0' && (depth == 0 || *text != '}') && out->len <= MAX_ENV_SIZE) {
        gsize length = *text == '$' ? strspn(text + 1, NAME_CHARACTERS) : 0;
        if (g_str_has_prefix(text, "${") && depth < MAX_NESTING) {
            text = expand_braces(out, text + 2, env, depth);
        } else if (length > 0) {
            g_autofree char *name = g_strndup(text + 1, length);
            const char *value = g_environ_getenv(env, name);
            g_string_append(out, value != NULL ? value : "");
            text += 1 + length;
        } else {
            g_string_append_c(out, *text++);
        }
    }
    return text;
}

gboolean
ws_feature_extend_env(const WsFeature *feature, GStrv *env, GError **error)
{
    for (GStrv entry = feature->container_env; *entry != NULL; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        g_autoptr(GString) value = g_string_new(NULL);
        expand(value, *entry + strlen(name) + 1, *env, 0);
        *env = g_environ_setenv(*env, name, value->str, TRUE);

        gsize size = 0;
        for (GStrv each = *env; *each != NULL; each++)
            size += strlen(*each);
        if (size > MAX_ENV_SIZE)
            return ws_fail(error, WS_ERROR_INVALID,
                           "its containerEnv makes the image's variables larger than %d KiB",
                           MAX_ENV_KIB);
    }
    return TRUE;
}

static json_object *
read_fragments(WsFeatureSet *set, const char *base)
{
    json_object *fragments = json_object_new_array();
    if (base == NULL || *base == '\0')
        return fragments;
    g_autoptr(GError) error = NULL;
    g_autoptr(WsJsonc) label = ws_jsonc_parse("the image's label " LABEL_KEY, base, &error);
    if (label == NULL)
        g_ptr_array_add(set->warnings,
                        g_strconcat(error->message, "; the label was skipped", NULL));
    else if (!ws_jsonc_is(label, json_type_array))
        json_object_array_add(fragments, json_object_get(label->value));
    else
        for (gsize i = 0; i < json_object_array_length(label->value); i++)
            json_object_array_add(fragments,
                                  json_object_get(json_object_array_get_idx(label->value, i)));
    return fragments;
}

static json_object *
fragment_of(const WsFeatureStep *step)
{
    json_object *fragment = json_object_new_object();
    ws_json_set_string(fragment, "id", step->reference->text);
    json_object_iter member;
    json_object_object_foreachC(step->feature->fragment, member)
    {
        json_object_object_add(fragment, member.key, json_object_get(member.val));
    }
    return fragment;
}

char *
ws_feature_set_label(WsFeatureSet *set, const char *base, GError **error)
{
    g_autoptr(json_object) fragments = read_fragments(set, base);
    if (set->needs_docker)
        json_object_array_add(
            fragments,
            json_tokener_parse("{\"customizations\":{\"workspaced\":{\"docker\":true}}}"));
    for (guint i = 0; i < set->steps->len; i++)
        json_object_array_add(fragments, fragment_of(set->steps->pdata[i]));
    g_autofree char *label = ws_json_format(fragments, FALSE);

    /* A plan would skip a label that is over the limits, and with it every hook and mount. */
    g_autoptr(WsJsonc) readable = ws_jsonc_parse("the label with the Features", label, error);
    return readable == NULL ? NULL : g_steal_pointer(&label);
}

/* The object that @parent has as @key, which is made if there is none. */
static json_object *
section(json_object *parent, const char *key)
{
    if (!json_object_is_type(json_object_object_get(parent, key), json_type_object))
        json_object_object_add(parent, key, json_object_new_object());
    return json_object_object_get(parent, key);
}

char *
ws_feature_image_config(const char *base, const char *const *env, const char *label, GError **error)
{
    g_autoptr(json_object) root = ws_json_parse(base, strlen(base), error);
    if (root == NULL)
        return NULL;
    if (!json_object_is_type(root, json_type_object))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the image's config is not an object");
    json_object *settings = section(root, "config");
    ws_json_set_strv(settings, "Env", env);
    json_object_object_add(section(settings, "Labels"), LABEL_KEY, json_object_new_string(label));
    return ws_json_format(root, FALSE);
}
