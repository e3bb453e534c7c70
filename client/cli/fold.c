#include "client/cli/fold.h"

#include <stdio.h>
#include <string.h>

#include "client/cli/print.h"

#define MAX_IN_WHOLE_FOLDER 20 /* that was added or deleted */
#define MAX_CHILDREN 50
#define MANY_CHILDREN 20 /* a folder with this many may take up to the next number of lines */
#define MAX_LINES 200
#define MAX_MODIFIED_SHOWN 10

typedef enum {
    ADDED,
    MODIFIED,
    DELETED,
    KIND_COUNT
} Kind;

static const char *const kind_names[KIND_COUNT] = {"added", "modified", "deleted"};

typedef struct {
    char *path;          /* safe to print */
    json_object *own[2]; /* a path is listed twice where a folder and a file swap places */
    GTree *children;     /* by name */
    gsize below[KIND_COUNT];
    gboolean is_open;
    gboolean is_folded;
    gsize lines;
} Node;

static int
compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

static void
node_free(gpointer data)
{
    Node *node = data;
    g_tree_unref(node->children);
    g_free(node->path);
    g_free(node);
}

/* Takes @path. */
static Node *
node_new(char *path)
{
    Node node = {.path = path, .children = g_tree_new_full(compare_names, NULL, g_free, node_free)};
    return g_memdup2(&node, sizeof node);
}

static Kind
kind_of(json_object *change)
{
    const char *name = json_object_get_string(json_object_object_get(change, "change"));
    return g_strcmp0(name, "added") == 0     ? ADDED
           : g_strcmp0(name, "deleted") == 0 ? DELETED
                                             : MODIFIED;
}

static gboolean
is_folder(json_object *change)
{
    return json_object_get_boolean(json_object_object_get(change, "folder"));
}

static void
add_change(GString *out, json_object *change)
{
    g_autofree char *path = ws_print_field(change, "path");
    g_string_append_printf(out, "%-9s %s%s\n", kind_names[kind_of(change)], path,
                           is_folder(change) && !g_str_has_suffix(path, "/") ? "/" : "");
}

void
ws_print_changes(json_object *changes)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (gsize i = 0; i < json_object_array_length(changes); i++)
        add_change(out, json_object_array_get_idx(changes, i));
    fputs(out->str, stdout);
}

static void
insert(Node *node, json_object *change)
{
    g_autofree char *path = ws_print_field(change, "path");
    for (const char *at = path; *(at += strspn(at, "/")) != '\0';) {
        g_autofree char *name = g_strndup(at, strcspn(at, "/"));
        at += strlen(name);
        node->below[kind_of(change)]++;
        Node *child = g_tree_lookup(node->children, name);
        if (child == NULL)
            g_tree_insert(node->children, g_steal_pointer(&name),
                          child = node_new(g_strndup(path, at - path)));
        node = child;
    }
    node->own[node->own[0] != NULL] = change;
}

static gsize
count_below(const Node *node)
{
    return node->below[ADDED] + node->below[MODIFIED] + node->below[DELETED];
}

static gboolean
is_named(const Node *node, const char *const *opened)
{
    for (; opened != NULL && *opened != NULL; opened++) {
        g_autofree char *end = g_canonicalize_filename(*opened, "/");
        if (g_str_has_suffix(node->path, end))
            return TRUE;
    }
    return FALSE;
}

static gboolean
is_whole(const Node *node)
{
    json_object *own = node->own[0];
    return own != NULL && node->own[1] == NULL && kind_of(own) != MODIFIED;
}

static void
plan(Node *node, const char *const *opened)
{
    node->is_open = *node->path == '\0' || (count_below(node) > 0 && is_named(node, opened));
    node->lines = node->own[0] != NULL;
    for (GTreeNode *at = g_tree_node_first(node->children); at != NULL; at = g_tree_node_next(at)) {
        Node *child = g_tree_node_value(at);
        plan(child, opened);
        node->is_open |= child->is_open;
        node->lines += child->lines;
    }
    int children = g_tree_nnodes(node->children);
    node->is_folded =
        !node->is_open &&
        ((is_whole(node) && count_below(node) > MAX_IN_WHOLE_FOLDER) || children > MAX_CHILDREN ||
         (children >= MANY_CHILDREN && node->lines > MAX_LINES));
    node->lines = node->is_folded ? 1 : node->lines;
}

static void
add_counts(GString *out, const Node *node)
{
    g_string_append_printf(out, "%-9s %s/ (",
                           is_whole(node) ? kind_names[kind_of(node->own[0])] : "changed",
                           node->path);
    const char *joint = "";
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (node->below[kind] == 0)
            continue;
        g_string_append_printf(out, "%s%" G_GSIZE_FORMAT " %s", joint, node->below[kind],
                               kind_names[kind]);
        joint = ", ";
    }
    g_string_append(out, ")\n");
}

/* A few files that were modified among many that were added are the ones worth seeing. */
static gsize
add_node(GString *out, const Node *node, gboolean is_within_fold)
{
    gsize hidden = 0;
    gboolean starts_fold = node->is_folded && !is_within_fold;
    for (gsize i = 0; i < G_N_ELEMENTS(node->own) && node->own[i] != NULL; i++) {
        if (is_within_fold && kind_of(node->own[i]) != MODIFIED)
            hidden++;
        else if (!starts_fold || !is_whole(node))
            add_change(out, node->own[i]);
    }
    if (starts_fold)
        add_counts(out, node);
    if (starts_fold && node->below[MODIFIED] > MAX_MODIFIED_SHOWN)
        return hidden + count_below(node);
    for (GTreeNode *at = g_tree_node_first(node->children); at != NULL; at = g_tree_node_next(at))
        hidden += add_node(out, g_tree_node_value(at), is_within_fold || node->is_folded);
    return hidden;
}

gsize
ws_describe_changes_folded(GString *out, json_object *changes, const char *const *opened)
{
    Node *top = node_new(g_strdup(""));
    for (gsize i = 0; i < json_object_array_length(changes); i++)
        insert(top, json_object_array_get_idx(changes, i));
    plan(top, opened);
    gsize hidden = add_node(out, top, FALSE);
    node_free(top);
    return hidden;
}

gsize
ws_print_changes_folded(json_object *changes, const char *const *opened)
{
    g_autoptr(GString) out = g_string_new(NULL);
    gsize hidden = ws_describe_changes_folded(out, changes, opened);
    fputs(out->str, stdout);
    return hidden;
}
