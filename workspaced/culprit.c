#include "workspaced/culprit.h"

typedef struct {
    const WsJsonc *root;
    WsCheck check;
    const GError *mistake;
    GHashTable *left_out;   /* a set of nodes */
    const WsJsonc *blanked; /* a node that counts as null */
} Search;

static json_object *
assemble(const Search *search, const WsJsonc *node)
{
    if (node == search->blanked)
        return NULL;
    if (node->children->len == 0)
        return json_object_get(node->value);
    gboolean is_array = ws_jsonc_is(node, json_type_array);
    json_object *value = is_array ? json_object_new_array() : json_object_new_object();
    for (guint i = 0; i < node->children->len; i++) {
        const WsJsonc *child = node->children->pdata[i];
        if (g_hash_table_contains(search->left_out, child))
            continue;
        if (is_array)
            json_object_array_add(value, assemble(search, child));
        else
            json_object_object_add(value, child->key, assemble(search, child));
    }
    return value;
}

static gboolean
mistake_remains(const Search *search)
{
    g_autoptr(json_object) value = assemble(search, search->root);
    g_autoptr(GError) error = NULL;
    return !search->check(value, &error) && g_str_equal(error->message, search->mistake->message);
}

static GPtrArray *
list_kept(const Search *search, const WsJsonc *node)
{
    GPtrArray *kept = g_ptr_array_new();
    for (guint i = 0; i < node->children->len; i++) {
        if (!g_hash_table_contains(search->left_out, node->children->pdata[i]))
            g_ptr_array_add(kept, node->children->pdata[i]);
    }
    return kept;
}

static void thin_out(Search *search, const WsJsonc *node);

/* By halves, so that a long list takes few tries; the later first, so that of two equal mistakes
 * the earlier remains. */
static void
leave_out(Search *search, gpointer *nodes, guint count)
{
    for (guint i = 0; i < count; i++)
        g_hash_table_add(search->left_out, nodes[i]);
    if (count == 0 || mistake_remains(search))
        return;
    for (guint i = 0; i < count; i++)
        g_hash_table_remove(search->left_out, nodes[i]);
    if (count == 1) {
        thin_out(search, nodes[0]);
        return;
    }
    leave_out(search, nodes + count / 2, count - count / 2);
    leave_out(search, nodes, count / 2);
}

static void
thin_out(Search *search, const WsJsonc *node)
{
    g_autoptr(GPtrArray) kept = list_kept(search, node);
    leave_out(search, kept->pdata, kept->len);
}

static const WsJsonc *
find_last_kept(const Search *search, const WsJsonc *node)
{
    g_autoptr(GPtrArray) kept = list_kept(search, node);
    return kept->len == 0 ? node : find_last_kept(search, kept->pdata[kept->len - 1]);
}

WsPlace
ws_culprit_find(const WsJsonc *root, WsCheck check, const GError *mistake)
{
    g_autoptr(GHashTable) left_out = g_hash_table_new(NULL, NULL);
    Search search = {root, check, mistake, left_out, NULL};
    /* A definition can go only after all that refers to it. */
    guint before = 0;
    do {
        before = g_hash_table_size(left_out);
        thin_out(&search, root);
    } while (g_hash_table_size(left_out) > before);

    const WsJsonc *culprit = find_last_kept(&search, root);
    search.blanked = culprit;
    return culprit->key != NULL && mistake_remains(&search) ? culprit->key_place : culprit->place;
}
