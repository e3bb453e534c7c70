#include "devcontainer/compose-model.h"

#include <string.h>

#include "devcontainer/host-paths.h"
#include "devcontainer/names.h"

static json_object *
member_of_type(json_object *object, const char *key, json_type type)
{
    json_object *member = key != NULL ? json_object_object_get(object, key) : NULL;
    return json_object_is_type(member, type) ? member : NULL;
}

json_object *
ws_model_object(json_object *object, const char *key)
{
    return member_of_type(object, key, json_type_object);
}

const char *
ws_model_text(json_object *object, const char *key)
{
    const char *text = json_object_get_string(member_of_type(object, key, json_type_string));
    return text != NULL && *text != '\0' ? text : NULL;
}

gboolean
ws_model_is(json_object *object, const char *key, const char *text)
{
    return g_strcmp0(ws_model_text(object, key), text) == 0;
}

gboolean
ws_model_flag(json_object *object, const char *key, gboolean fallback)
{
    json_object *flag = member_of_type(object, key, json_type_boolean);
    return flag != NULL ? json_object_get_boolean(flag) : fallback;
}

json_object *
ws_model_ensure(json_object *object, const char *key, json_type type)
{
    json_object *member = member_of_type(object, key, type);
    if (member == NULL) {
        member = type == json_type_array ? json_object_new_array() : json_object_new_object();
        json_object_object_add(object, key, member);
    }
    return member;
}

GStrv
ws_model_keys(json_object *object)
{
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    if (json_object_is_type(object, json_type_object)) {
        json_object_iter member;
        json_object_object_foreachC(object, member) g_strv_builder_add(keys, member.key);
    }
    return g_strv_builder_end(keys);
}

static GPtrArray *
items_of_type(json_object *object, const char *key, json_type type)
{
    GPtrArray *items = g_ptr_array_new();
    json_object *array = member_of_type(object, key, json_type_array);
    for (gsize i = 0; array != NULL && i < json_object_array_length(array); i++) {
        if (json_object_is_type(json_object_array_get_idx(array, i), type))
            g_ptr_array_add(items, json_object_array_get_idx(array, i));
    }
    return items;
}

GPtrArray *
ws_model_items(json_object *object, const char *key)
{
    return items_of_type(object, key, json_type_object);
}

GStrv
ws_model_words(json_object *object, const char *key)
{
    g_autoptr(GPtrArray) items = items_of_type(object, key, json_type_string);
    GStrv words = g_new0(char *, items->len + 1);
    for (guint i = 0; i < items->len; i++)
        words[i] = g_strdup(json_object_get_string(items->pdata[i]));
    return words;
}

GStrv
ws_model_pairs(json_object *object, const char *key)
{
    json_object *map = ws_model_object(object, key);
    g_auto(GStrv) names = ws_model_keys(map);
    GStrv pairs = g_new0(char *, g_strv_length(names) + 1);
    gsize count = 0;
    for (GStrv name = names; *name != NULL; name++) {
        json_object *value = member_of_type(map, *name, json_type_string);
        if (value != NULL && **name != '\0' && strchr(*name, '=') == NULL)
            pairs[count++] = g_strconcat(*name, "=", json_object_get_string(value), NULL);
    }
    return pairs;
}

void
ws_model_remove(json_object *object, const char *const *keys)
{
    for (; object != NULL && *keys != NULL; keys++)
        json_object_object_del(object, *keys);
}

const char *
ws_model_after(const char *text, const char *prefix)
{
    return text != NULL && g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

gboolean
ws_model_is_own(const WsModel *model, const char *name)
{
    return g_strcmp0(name, model->plan->compose->service) == 0;
}

static void
go_up(char **folder)
{
    g_autofree char *below = *folder;
    *folder = g_path_get_dirname(below);
}

char *
ws_model_host_path(const WsModel *model, const char *path)
{
    g_autofree char *normal = path != NULL ? ws_normal_path(path) : NULL;
    g_autofree char *seen = g_strdup(model->source_folder);
    g_autofree char *real = ws_host_top(model->plan);
    for (; normal != NULL && !g_str_equal(seen, "/"); go_up(&seen), go_up(&real)) {
        const char *rest = ws_path_below(normal, seen);
        if (rest != NULL)
            return g_build_filename(real, rest, NULL);
    }
    /* It was written in full, or with ${PWD} or ~. */
    return g_steal_pointer(&normal);
}

char *
ws_model_source_path(const WsModel *model, const char *path)
{
    g_autofree char *on_host = ws_model_host_path(model, path);
    return on_host != NULL ? ws_source_path(model->plan, ".", on_host) : NULL;
}

void
ws_model_warn(const WsModel *model, const char *service, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ws_plan_warn(model->plan, "service %s: %.600s", service, text);
}
