#include "devcontainer/configuration.h"

#include "common/text.h"
#include "devcontainer/variables.h"

/* It gives no warnings: those for the strings that count are given as they are read, and the other
 * strings are for other tools. */
static void
expand_strings(WsExpansion *expansion, const WsJsonc *node, const WsPlan *plan)
{
    if (ws_jsonc_is(node, json_type_string)) {
        g_autofree char *expanded = ws_expand_local(expansion, ws_jsonc_text(node), plan);
        g_autofree char *encoded = ws_text_encode(expanded);
        json_object_set_string(node->value, encoded);
    }
    for (guint i = 0; i < node->children->len; i++)
        expand_strings(expansion, node->children->pdata[i], plan);
}

/* The member @key of @object, which is made anew unless it has the @type of an array or object. */
static json_object *
open_member(json_object *object, const char *key, json_type type)
{
    json_object *member = json_object_object_get(object, key);
    if (json_object_is_type(member, type))
        return member;
    member = type == json_type_array ? json_object_new_array() : json_object_new_object();
    json_object_object_add(object, key, member);
    return member;
}

/* Items are appended. Of two values for one setting, that in the new place wins. */
static void
move_to_vscode(json_object *config, const char *key)
{
    g_autoptr(json_object) old = json_object_get(json_object_object_get(config, key));
    if (old == NULL)
        return;
    json_object_object_del(config, key);
    json_object *tools = open_member(config, "customizations", json_type_object);
    json_object *vscode = open_member(tools, "vscode", json_type_object);
    if (json_object_is_type(old, json_type_array)) {
        json_object *items = open_member(vscode, key, json_type_array);
        for (gsize i = 0; i < json_object_array_length(old); i++)
            json_object_array_add(items, json_object_get(json_object_array_get_idx(old, i)));
    } else if (json_object_is_type(old, json_type_object)) {
        json_object *settings = open_member(vscode, key, json_type_object);
        json_object_iter member;
        json_object_object_foreachC(old, member)
        {
            if (!json_object_object_get_ex(settings, member.key, NULL))
                json_object_object_add(settings, member.key, json_object_get(member.val));
        }
    } else if (!json_object_object_get_ex(vscode, key, NULL)) {
        json_object_object_add(vscode, key, g_steal_pointer(&old));
    }
}

json_object *
ws_configuration_make(const WsJsonc *config, const WsPlan *plan)
{
    expand_strings(&(WsExpansion){.keeps_secrets = TRUE}, config, plan);
    move_to_vscode(config->value, "extensions");
    move_to_vscode(config->value, "settings");
    move_to_vscode(config->value, "devPort");
    return json_object_get(config->value);
}
