#include "snapshots/oci/rootfs.h"

#include <string.h>

#include "common/error.h"

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_MARKER ".wh..wh..opq"
#define MAX_LINKS_FOLLOWED 40
#define MAX_NODES (4 * 1024 * 1024)
#define PLAIN_FOLDER (S_IFDIR | 0755)

/* What one or more names share. */
typedef struct {
    WsEntry *entry;
    guint names;
} File;

typedef struct Node Node;
struct Node {
    char *name;
    File *file;
    Node *parent;
    GHashTable *children; /* of a folder, by name */
    guint depth;
    guint layer; /* the last that made it, or put anything below it */
};

struct WsRootfs {
    Node *disk;
    Node *top; /* of the image */
    guint layer;
    guint nodes_made;
};

static File *
file_new(const WsEntry *entry)
{
    File *file = g_new(File, 1);
    *file = (File){ws_entry_copy(entry), 1};
    return file;
}

static void
file_release(File *file)
{
    if (--file->names > 0)
        return;
    ws_entry_free(file->entry);
    g_free(file);
}

static void
node_free(gpointer data)
{
    g_autofree Node *node = data;
    g_clear_pointer(&node->children, g_hash_table_unref);
    file_release(node->file);
    g_free(node->name);
}

/* Takes one of the names of @file, and replaces whatever @parent has under @name. */
static Node *
node_new(Node *parent, const char *name, File *file)
{
    Node *node = g_new(Node, 1);
    *node = (Node){.name = g_strdup(name), .file = file, .parent = parent};
    if (S_ISDIR(file->entry->mode))
        node->children = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, node_free);
    if (parent != NULL) {
        node->depth = parent->depth + 1;
        g_hash_table_replace(parent->children, node->name, node);
    }
    return node;
}

static File *
plain_folder(void)
{
    return file_new(&(WsEntry){.mode = PLAIN_FOLDER});
}

WsRootfs *
ws_rootfs_new(void)
{
    WsRootfs *self = g_new0(WsRootfs, 1);
    self->disk = node_new(NULL, "", plain_folder());
    self->top = node_new(self->disk, "rootfs", plain_folder());
    node_new(self->disk, "docker", plain_folder());
    node_new(self->disk, "volumes", plain_folder());
    return self;
}

void
ws_rootfs_free(WsRootfs *self)
{
    node_free(self->disk);
    g_free(self);
}

void
ws_rootfs_begin_layer(WsRootfs *self)
{
    self->layer++;
}

static Node *
touch(WsRootfs *self, Node *node)
{
    for (Node *at = node; at != NULL && at->layer != self->layer; at = at->parent)
        at->layer = self->layer;
    return node;
}

static gboolean
check_room(WsRootfs *self, const Node *parent, const char *name, GError **error)
{
    if (strlen(name) > WS_MAX_NAME || parent->depth >= WS_MAX_DEPTH)
        return ws_fail(error, WS_ERROR_INVALID, "its name is too long, or nested too deeply");
    return ++self->nodes_made <= MAX_NODES ||
           ws_fail(error, WS_ERROR_INVALID, "the image has more than %d entries", MAX_NODES);
}

static Node *enter_path(WsRootfs *self, Node *folder, const char *path, guint *links_left,
                        GError **error);

static Node *
enter(WsRootfs *self, Node *folder, const char *name, guint *links_left, GError **error)
{
    if (name[0] == '\0' || g_str_equal(name, "."))
        return folder;
    if (g_str_equal(name, ".."))
        return folder == self->top ? folder : folder->parent;

    Node *node = g_hash_table_lookup(folder->children, name);
    if (node == NULL)
        return check_room(self, folder, name, error)
                   ? touch(self, node_new(folder, name, plain_folder()))
                   : NULL;
    if (node->children != NULL)
        return node;

    const char *target = node->file->entry->link_target;
    if (target == NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"%s\" is not a folder", name);
    if ((*links_left)-- == 0)
        return ws_fail_null(error, WS_ERROR_INVALID, "the symbolic link \"%s\" is in a loop", name);
    return enter_path(self, target[0] == '/' ? self->top : folder, target, links_left, error);
}

static Node *
enter_path(WsRootfs *self, Node *folder, const char *path, guint *links_left, GError **error)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name != NULL && folder != NULL; name++)
        folder = enter(self, folder, *name, links_left, error);
    return folder;
}

/* The folder that holds @path, and in @out_name the last name, which is empty for the top. */
static Node *
find_place(WsRootfs *self, const char *path, char **out_name, GError **error)
{
    g_autofree char *clean = g_canonicalize_filename(path, "/");
    char *slash = strrchr(clean, '/');
    *slash = '\0';
    *out_name = g_strdup(slash + 1);
    guint links_left = MAX_LINKS_FOLLOWED;
    return enter_path(self, self->top, clean, &links_left, error);
}

gboolean
ws_rootfs_add(WsRootfs *self, const char *path, const WsEntry *entry, GError **error)
{
    g_autofree char *name = NULL;
    Node *folder = find_place(self, path, &name, error);
    if (folder == NULL || !check_room(self, folder, name, error))
        return FALSE;
    /* Like other runtimes, this ignores what a layer says of the top: often a temporary folder. */
    if (name[0] == '\0')
        return S_ISDIR(entry->mode) || ws_fail(error, WS_ERROR_INVALID, "the top must be a folder");

    Node *node = g_hash_table_lookup(folder->children, name);
    if (node != NULL && node->children != NULL && S_ISDIR(entry->mode)) {
        file_release(node->file);
        node->file = file_new(entry);
    } else {
        node = node_new(folder, name, file_new(entry));
    }
    touch(self, node);
    return TRUE;
}

gboolean
ws_rootfs_add_hard_link(WsRootfs *self, const char *path, const char *target, GError **error)
{
    g_autofree char *name = NULL;
    g_autofree char *target_name = NULL;
    Node *folder = find_place(self, path, &name, error);
    Node *target_folder = folder == NULL ? NULL : find_place(self, target, &target_name, error);
    if (target_folder == NULL || !check_room(self, folder, name, error))
        return FALSE;

    Node *original = g_hash_table_lookup(target_folder->children, target_name);
    if (original == NULL || original->children != NULL || name[0] == '\0')
        return ws_fail(error, WS_ERROR_INVALID,
                       "it is a hard link to %.200s, which is not a file in the image", target);
    original->file->names++;
    touch(self, node_new(folder, name, original->file));
    return TRUE;
}

gboolean
ws_rootfs_is_whiteout(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_str_has_prefix(name, WHITEOUT_PREFIX);
}

/* Drops from a node all that comes from lower layers, and says whether the node itself does. */
static gboolean
hide_lower(gpointer name, gpointer value, gpointer data)
{
    const WsRootfs *self = data;
    Node *node = value;
    if (node->layer == self->layer && node->children != NULL)
        g_hash_table_foreach_remove(node->children, hide_lower, data);
    return node->layer != self->layer;
}

gboolean
ws_rootfs_add_whiteout(WsRootfs *self, const char *path, GError **error)
{
    g_autofree char *name = NULL;
    Node *folder = find_place(self, path, &name, error);
    if (folder == NULL)
        return FALSE;
    touch(self, folder);
    if (g_str_equal(name, OPAQUE_MARKER)) {
        hide_lower(NULL, folder, self);
        return TRUE;
    }
    const char *hidden = name + strlen(WHITEOUT_PREFIX);
    Node *node = g_hash_table_lookup(folder->children, hidden);
    if (node != NULL && hide_lower(NULL, node, self))
        g_hash_table_remove(folder->children, hidden);
    return TRUE;
}

static int
compare_nodes(const void *a, const void *b)
{
    return strcmp(((const Node *)a)->name, ((const Node *)b)->name);
}

static gboolean
send(const Node *node, GString *path, WsSink *sink, GError **error)
{
    if (node->file->names > 1 && node->file->entry->link_group == NULL)
        ws_entry_set_link_group(node->file->entry, path->str);
    WsEntry named = *node->file->entry;
    named.name = node->name;
    if (!sink->add(sink, &named, NULL, error))
        return FALSE;
    if (node->children == NULL)
        return TRUE;

    g_autoptr(GList) children = g_list_sort(g_hash_table_get_values(node->children), compare_nodes);
    gsize length = path->len;
    for (const GList *item = children; item != NULL; item = item->next) {
        const Node *child = item->data;
        g_string_append(g_string_append_c(path, '/'), child->name);
        if (!send(child, path, sink, error))
            return FALSE;
        g_string_truncate(path, length);
    }
    return sink->leave(sink, error);
}

gboolean
ws_rootfs_send(WsRootfs *self, WsSink *sink, GError **error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    return send(self->disk, path, sink, error);
}
