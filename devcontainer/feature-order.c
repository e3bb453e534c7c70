#include "devcontainer/feature-order.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/docker.h"

typedef struct {
    WsFeatureStep *step;
    GHashTable *names;                 /* all that it goes by */
    gboolean follows[WS_MAX_FEATURES]; /* by the index of another */
    guint priority;
    gboolean is_placed;
} Node;

static void
node_clear(gpointer data)
{
    g_hash_table_unref(((Node *)data)->names);
}

#define NODE(nodes, index) (&g_array_index((nodes), Node, (index)))

/* As the reference implementation collates: "_" is the first of the marks, and case comes last. */
static int
compare_texts(const char *a, const char *b)
{
    g_autofree char *plain_a = g_strdelimit(g_strdup(a), "_", '!');
    g_autofree char *plain_b = g_strdelimit(g_strdup(b), "_", '!');
    int folded = g_ascii_strcasecmp(plain_a, plain_b);
    return folded != 0 ? folded : strcmp(b, a);
}

int
ws_feature_option_compare(const char *a, const char *b)
{
    g_autofree char *name_a = g_strndup(a, strcspn(a, "="));
    g_autofree char *name_b = g_strndup(b, strcspn(b, "="));
    int by_name = compare_texts(name_a, name_b);
    return by_name != 0 ? by_name : compare_texts(a, b);
}

static int
compare_tags(const char *a, const char *b)
{
    int by_latest = (g_strcmp0(a, "latest") == 0) - (g_strcmp0(b, "latest") == 0);
    return by_latest != 0 ? by_latest : g_strcmp0(a, b);
}

static int
compare_steps(const void *left, const void *right)
{
    const WsFeatureStep *a = *(const WsFeatureStep *const *)left;
    const WsFeatureStep *b = *(const WsFeatureStep *const *)right;
    int order = compare_texts(a->reference->name, b->reference->name);
    if (order == 0)
        order = compare_tags(a->reference->tag, b->reference->tag);
    if (order == 0)
        order = (int)g_strv_length(a->options) - (int)g_strv_length(b->options);
    for (guint i = 0; order == 0 && a->options[i] != NULL; i++)
        order = ws_feature_option_compare(a->options[i], b->options[i]);
    return order != 0 ? order : strcmp(a->feature->digest, b->feature->digest);
}

/* A Feature that was renamed keeps its place in the registry, and all of its ids there. */
static GHashTable *
names_of(const WsFeatureStep *step)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(names, g_strdup(step->reference->name));
    g_autofree char *space = g_path_get_dirname(step->reference->name);
    for (GStrv id = step->feature->ids; step->reference->kind == WS_FEATURE_OCI && *id; id++) {
        g_autofree char *name = g_strconcat(space, "/", *id, NULL);
        g_hash_table_add(names, g_ascii_strdown(name, -1));
    }
    return names;
}

/* What installsAfter names need not be there, nor even be a Feature. */
static void
find_predecessors(GArray *nodes, Node *node, const char *config_path)
{
    for (guint i = 0; i < nodes->len; i++)
        node->follows[i] = g_ptr_array_find(node->step->needs, NODE(nodes, i)->step, NULL);
    for (GStrv text = node->step->feature->installs_after; *text != NULL; text++) {
        g_autoptr(WsFeatureReference) other = ws_feature_reference_parse(*text, config_path, NULL);
        if (other == NULL || g_hash_table_contains(node->names, other->name))
            continue;
        for (guint i = 0; i < nodes->len; i++)
            node->follows[i] |= g_hash_table_contains(NODE(nodes, i)->names, other->name);
    }
}

/* Whether @text names a Feature of the config. */
static gboolean
prioritise(GArray *nodes, const char *text, guint priority, const char *config_path)
{
    g_autoptr(WsFeatureReference) reference = ws_feature_reference_parse(text, config_path, NULL);
    gboolean is_used = ws_docker_feature_of(text) != WS_DOCKER_FEATURE_NONE;
    for (guint i = 0; reference != NULL && i < nodes->len; i++) {
        Node *node = NODE(nodes, i);
        if (g_hash_table_contains(node->names, reference->name)) {
            node->priority = MAX(node->priority, priority);
            is_used = TRUE;
        }
    }
    return is_used;
}

static void
apply_override(GArray *nodes, WsFeatureSet *set, const WsFeatureQuery *query)
{
    guint count = query->order != NULL ? g_strv_length((GStrv)query->order) : 0;
    g_autoptr(GString) unused = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        if (!prioritise(nodes, query->order[i], count - i, query->config_path))
            g_string_append_printf(unused, "%s%s", unused->len > 0 ? ", " : "", query->order[i]);
    }
    if (unused->len > 0)
        g_ptr_array_add(set->warnings,
                        g_strdup_printf("overrideFeatureInstallOrder names what is not among the "
                                        "Features: %.500s",
                                        unused->str));
}

/* The first that @node must follow and that has no place yet, or NULL. */
static const Node *
find_obstacle(GArray *nodes, const Node *node)
{
    for (guint i = 0; i < nodes->len; i++) {
        if (node->follows[i] && !NODE(nodes, i)->is_placed)
            return NODE(nodes, i);
    }
    return NULL;
}

/* Those of the highest priority among the nodes that can be placed now. */
static GPtrArray *
choose_round(GArray *nodes)
{
    GPtrArray *chosen = g_ptr_array_new();
    guint highest = 0;
    for (guint i = 0; i < nodes->len; i++) {
        Node *node = NODE(nodes, i);
        if (node->is_placed || node->priority < highest || find_obstacle(nodes, node) != NULL)
            continue;
        if (node->priority > highest)
            g_ptr_array_set_size(chosen, 0);
        highest = node->priority;
        g_ptr_array_add(chosen, node);
    }
    return chosen;
}

/* Each node that is left has an obstacle, so following them for long enough ends in a cycle. */
static gboolean
fail_cycle(GArray *nodes, GError **error)
{
    const Node *start = NODE(nodes, 0);
    while (start->is_placed)
        start++;
    for (guint i = 0; i < nodes->len; i++)
        start = find_obstacle(nodes, start);

    g_autoptr(GString) cycle = g_string_new(start->step->reference->text);
    const Node *node = start;
    do {
        const Node *next = find_obstacle(nodes, node);
        g_string_append_printf(
            cycle, "%s %s %s", node == start ? "" : ", which",
            g_ptr_array_find(node->step->needs, next->step, NULL) ? "depends on" : "installs after",
            next->step->reference->text);
        node = next;
    } while (node != start);
    return ws_fail(error, WS_ERROR_INVALID,
                   "the Features wait for each other: %s; remove one of them, or of those rules",
                   cycle->str);
}

gboolean
ws_feature_set_order(WsFeatureSet *set, const WsFeatureQuery *query, GError **error)
{
    /* Each round then finds its nodes already sorted. */
    g_ptr_array_sort(set->steps, compare_steps);
    g_autoptr(GArray) nodes = g_array_new(FALSE, TRUE, sizeof(Node));
    g_array_set_clear_func(nodes, node_clear);
    for (guint i = 0; i < set->steps->len; i++) {
        Node node = {.step = set->steps->pdata[i], .names = names_of(set->steps->pdata[i])};
        g_array_append_val(nodes, node);
    }
    for (guint i = 0; i < nodes->len; i++)
        find_predecessors(nodes, NODE(nodes, i), query->config_path);
    apply_override(nodes, set, query);

    g_autoptr(GPtrArray) placed = g_ptr_array_new();
    while (placed->len < nodes->len) {
        g_autoptr(GPtrArray) chosen = choose_round(nodes);
        if (chosen->len == 0)
            return fail_cycle(nodes, error);
        for (guint i = 0; i < chosen->len; i++) {
            Node *node = chosen->pdata[i];
            node->is_placed = TRUE;
            g_ptr_array_add(placed, node->step);
        }
    }
    for (guint i = 0; i < placed->len; i++)
        set->steps->pdata[i] = placed->pdata[i];
    return TRUE;
}
