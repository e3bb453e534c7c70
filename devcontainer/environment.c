#include "devcontainer/environment.h"

#include <string.h>

gboolean
ws_env_is_assignment(const char *entry)
{
    return *entry != '=' && strchr(entry, '=') != NULL;
}

/* @indexes maps each name to its place in @entries. */
static void
add_entries(GPtrArray *entries, GHashTable *indexes, const char *const *list)
{
    for (; list != NULL && *list != NULL; list++) {
        g_autofree char *name = g_strndup(*list, strcspn(*list, "="));
        gpointer index = NULL;
        if (g_hash_table_lookup_extended(indexes, name, NULL, &index)) {
            g_free(entries->pdata[GPOINTER_TO_UINT(index)]);
            entries->pdata[GPOINTER_TO_UINT(index)] = g_strdup(*list);
        } else {
            g_hash_table_insert(indexes, g_steal_pointer(&name), GUINT_TO_POINTER(entries->len));
            g_ptr_array_add(entries, g_strdup(*list));
        }
    }
}

void
ws_env_overlay(GStrv *env, const char *const *above)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *entries = g_ptr_array_new();
    add_entries(entries, indexes, (const char *const *)*env);
    add_entries(entries, indexes, above);
    g_ptr_array_add(entries, NULL);
    g_strfreev(*env);
    *env = (GStrv)g_ptr_array_free(entries, FALSE);
}

void
ws_env_put(GStrv *env, const char *entry)
{
    g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
    *env = g_environ_setenv(*env, name, entry + strlen(name) + 1, TRUE);
}

/* The values of @entries see @seen, and not each other. */
static GStrv
expand_values(WsExpansion *expansion, GStrv entries, GStrv seen)
{
    GStrv expanded = g_new0(char *, g_strv_length(entries) + 1);
    for (gsize i = 0; entries[i] != NULL; i++) {
        int name_length = (int)strcspn(entries[i], "=");
        g_autofree char *rest = ws_expand_container(expansion, entries[i] + name_length, seen);
        expanded[i] = g_strdup_printf("%.*s%s", name_length, entries[i], rest);
    }
    return expanded;
}

GStrv
ws_env_of_container(WsExpansion *expansion, const WsPlan *plan, const char *const *defaults)
{
    GStrv env = g_strdupv((GStrv)defaults);
    ws_env_overlay(&env, (const char *const *)plan->image_env);
    ws_env_overlay(&env, (const char *const *)plan->base_env);
    g_auto(GStrv) own = expand_values(expansion, plan->container_env, env);
    ws_env_overlay(&env, (const char *const *)own);
    return env;
}

GStrv
ws_env_of_remote(WsExpansion *expansion, const WsPlan *plan, const char *const *defaults,
                 const char *const *probed)
{
    g_auto(GStrv) env = ws_env_of_container(expansion, plan, defaults);
    g_auto(GStrv) remote = expand_values(expansion, plan->remote_env, env);
    ws_env_overlay(&env, probed);
    ws_env_overlay(&env, (const char *const *)remote);
    ws_env_overlay(&env, (const char *const *)plan->caller_env);

    g_autoptr(GStrvBuilder) assignments = g_strv_builder_new();
    for (GStrv entry = env; *entry != NULL; entry++) {
        if (ws_env_is_assignment(*entry))
            g_strv_builder_add(assignments, *entry);
    }
    return g_strv_builder_end(assignments);
}

GStrv
ws_plan_container_environment(const WsPlan *plan, const char *const *defaults)
{
    GStrv env = ws_env_of_container(&(WsExpansion){0}, plan, defaults);
    ws_env_overlay(&env, (const char *const *)plan->caller_env);
    return env;
}

GStrv
ws_plan_environment(const WsPlan *plan, const char *const *defaults, const char *const *probed)
{
    return ws_env_of_remote(&(WsExpansion){0}, plan, defaults, probed);
}
