#include "workspaced/egress/groups.h"

#include "common/error.h"
#include "workspaced/egress/mirrors.h"

#define MAX_DEPTH 8

static const struct {
    const char *name;
    const char *const *rules;
    GStrv (*find)(GError **error);
} built_in[] = {
    {"apt", .find = ws_mirrors_of_apt},
    {"npm", .find = ws_mirrors_of_npm},
    {"pip", .find = ws_mirrors_of_pip},
    {"docker",
     .rules =
         (const char *const[]){
             "registry-1.docker.io", "auth.docker.io", "production.cloudflare.docker.com",
             "production.cloudfront.docker.com",
             "docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com", NULL}},
    {"github", .rules = (const char *const[]){"github.com", "github.com:22", "*.github.com",
                                              "*.githubusercontent.com", NULL}},
    {"vscode",
     .rules =
         (const char *const[]){"update.code.visualstudio.com", "vscode.download.prss.microsoft.com",
                               "marketplace.visualstudio.com", "*.gallery.vsassets.io",
                               "*.gallerycdn.vsassets.io", "*.vscode-cdn.net", NULL}},
};

/* A package manager is asked once in the daemon's life. */
static const char *const *
find_once(gsize index, GError **error)
{
    static GMutex mutex;
    static GStrv found[G_N_ELEMENTS(built_in)];
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    if (found[index] == NULL && (found[index] = built_in[index].find(error)) == NULL)
        g_prefix_error(error, "@%s needs egress.groups.%s in config.json, because ",
                       built_in[index].name, built_in[index].name);
    return (const char *const *)found[index];
}

static const char *const *
find_members(GHashTable *custom, const char *name, gboolean may_ask, GError **error)
{
    static const char *const unasked[] = {NULL};
    if (g_hash_table_contains(custom, name))
        return g_hash_table_lookup(custom, name);
    for (gsize i = 0; i < G_N_ELEMENTS(built_in); i++) {
        if (g_str_equal(name, built_in[i].name))
            return built_in[i].find == NULL ? built_in[i].rules
                   : may_ask                ? find_once(i, error)
                                            : unasked;
    }
    return ws_fail_null(
        error, WS_ERROR_INVALID,
        "there is no group @%s; there are @public, @apt, @npm, @pip, @docker, @github, @vscode, "
        "and those in config.json",
        name);
}

/* With no @rules, it only checks. */
static gboolean
walk(GHashTable *custom, const char *text, const char *origin, guint depth, GPtrArray *rules,
     GError **error)
{
    g_autoptr(WsRule) rule = ws_rule_parse(text, error);
    if (rule == NULL)
        return FALSE;
    if (origin != NULL) {
        g_free(rule->origin);
        rule->origin = g_strdup(origin);
    }
    if (rule->kind != WS_RULE_GROUP) {
        if (rules != NULL)
            g_ptr_array_add(rules, g_steal_pointer(&rule));
        return TRUE;
    }
    if (depth == MAX_DEPTH)
        return ws_fail(error, WS_ERROR_INVALID, "the group %s contains itself", text);
    const char *const *members = find_members(custom, rule->name, rules != NULL, error);
    for (gsize i = 0; members != NULL && members[i] != NULL; i++) {
        if (!walk(custom, members[i], rule->origin, depth + 1, rules, error))
            return FALSE;
    }
    return members != NULL;
}

gboolean
ws_groups_check(GHashTable *custom, const char *text, GError **error)
{
    return walk(custom, text, NULL, 0, NULL, error);
}

gboolean
ws_groups_expand(GHashTable *custom, const char *text, GPtrArray *rules, GError **error)
{
    return walk(custom, text, NULL, 0, rules, error);
}
