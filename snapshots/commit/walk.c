#include "snapshots/commit/walk.h"

#include <string.h>

#include "snapshots/commit/folder.h"
#include "snapshots/failure.h"
#include "snapshots/stream/record.h"

typedef struct {
    WsStore *store;
    WsSink *sink;
    GCancellable *cancellable;
    gboolean is_edited;
    GHashTable *link_groups; /* the ids that were sent */
    GString *path;           /* after a failure, where it was */
} Walk;

static gboolean send(Walk *walk, const WsEntry *entry, const WsEdit *edit, GError **error);

/* Names from different commits may share a group's id. They are one file only if all agrees. */
static char *
tell_group_apart(const WsEntry *entry)
{
    WsEntry nameless = *entry;
    nameless.name = "";
    g_autoptr(GByteArray) all = g_byte_array_new();
    ws_record_append(all, &nameless);
    g_byte_array_append(all, (const guint8 *)entry->object, strlen(entry->object));
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, all->data, all->len);
}

static gboolean
send_leaf(Walk *walk, WsEntry entry, const char *text, GError **error)
{
    g_autofree char *group =
        walk->is_edited && entry.link_group != NULL ? tell_group_apart(&entry) : NULL;
    if (group != NULL)
        entry.link_group = group;
    gboolean is_first =
        entry.link_group == NULL || g_hash_table_add(walk->link_groups, g_strdup(entry.link_group));
    if (!S_ISREG(entry.mode) || !is_first)
        return walk->sink->add(walk->sink, &entry, NULL, error);
    g_autoptr(GInputStream) content =
        text != NULL ? g_memory_input_stream_new_from_data(text, (gssize)entry.size, NULL)
                     : ws_folder_open_file(walk->store, &entry, error);
    return content != NULL && walk->sink->add(walk->sink, &entry, content, error);
}

/* Both lists are in the order of their names. */
static gboolean
send_entries(Walk *walk, const GPtrArray *entries, GTreeNode *edits, GError **error)
{
    gsize length = walk->path->len;
    for (guint i = 0; i < entries->len || edits != NULL;) {
        const WsEntry *entry = i < entries->len ? entries->pdata[i] : NULL;
        int order = edits == NULL   ? -1
                    : entry == NULL ? 1
                                    : strcmp(entry->name, g_tree_node_key(edits));
        g_string_append(g_string_append_c(walk->path, '/'),
                        order > 0 ? g_tree_node_key(edits) : entry->name);
        if (!send(walk, order <= 0 ? entry : NULL, order >= 0 ? g_tree_node_value(edits) : NULL,
                  error))
            return FALSE;
        g_string_truncate(walk->path, length);
        i += order <= 0;
        edits = order >= 0 ? g_tree_node_next(edits) : edits;
    }
    return TRUE;
}

static gboolean
send(Walk *walk, const WsEntry *entry, const WsEdit *edit, GError **error)
{
    if (!ws_check_cancelled(walk->cancellable, error))
        return FALSE;
    if (edit != NULL && edit->is_set)
        entry = edit->entry;
    if (entry == NULL)
        return TRUE;
    if (!S_ISDIR(entry->mode))
        return send_leaf(walk, *entry, edit != NULL ? edit->text : NULL, error);

    g_autoptr(GPtrArray) entries =
        entry->object[0] == '\0' ? ws_entries_new() : ws_folder_load(walk->store, entry, error);
    return entries != NULL && walk->sink->add(walk->sink, entry, NULL, error) &&
           send_entries(walk, entries, edit != NULL ? g_tree_node_first(edit->children) : NULL,
                        error) &&
           walk->sink->leave(walk->sink, error);
}

gboolean
ws_commit_walk(WsStore *store, const WsEntry *top, const WsEdit *edit, WsSink *sink,
               GCancellable *cancellable, GError **error)
{
    g_autoptr(GHashTable) link_groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    Walk walk = {store, sink, cancellable, edit != NULL, link_groups, path};
    return send(&walk, top, edit, error) ||
           ws_fail_in(error, "%.1000s", path->len > 0 ? path->str : "/");
}
