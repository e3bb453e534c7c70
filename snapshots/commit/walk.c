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
    GHashTable *link_groups;  /* the ids that were sent */
    GHashTable *latest_names; /* the edit's entries, by the id that is sent */
    GString *path;            /* after a failure, where it was */
} Walk;

static gboolean send(Walk *walk, const WsEntry *entry, const WsEdit *edit, GError **error);

/* Names from different commits may share a group's id. They are one file only if all agrees but
 * for the time. */
static char *
tell_group_apart(const WsEntry *entry, const char *text)
{
    WsEntry bare = *entry;
    bare.name = "";
    bare.mtime_s = bare.mtime_ns = 0;
    const char *content = text != NULL ? text : entry->object;
    g_autoptr(GByteArray) all = g_byte_array_new();
    ws_record_append(all, &bare);
    g_byte_array_append(all, &(guint8){text != NULL}, 1);
    g_byte_array_append(all, (const guint8 *)content, strlen(content));
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, all->data, all->len);
}

static gboolean
is_later(const WsEntry *a, const WsEntry *b)
{
    return a->mtime_s != b->mtime_s ? a->mtime_s > b->mtime_s : a->mtime_ns > b->mtime_ns;
}

/* A file has one time for all its names: the latest that the edit gives to any. */
static void
find_latest_names(GHashTable *latest, const WsEdit *edit)
{
    if (edit->entry != NULL && edit->entry->link_group != NULL) {
        g_autofree char *group = tell_group_apart(edit->entry, edit->text);
        const WsEntry *other = g_hash_table_lookup(latest, group);
        if (other == NULL || is_later(edit->entry, other))
            g_hash_table_insert(latest, g_steal_pointer(&group), edit->entry);
    }
    for (GTreeNode *node = g_tree_node_first(edit->children); node; node = g_tree_node_next(node))
        find_latest_names(latest, g_tree_node_value(node));
}

static gboolean
send_leaf(Walk *walk, WsEntry entry, const char *text, GError **error)
{
    g_autofree char *group =
        walk->is_edited && entry.link_group != NULL ? tell_group_apart(&entry, text) : NULL;
    const WsEntry *latest = group != NULL ? g_hash_table_lookup(walk->latest_names, group) : NULL;
    if (group != NULL)
        entry.link_group = group;
    if (latest != NULL) {
        entry.mtime_s = latest->mtime_s;
        entry.mtime_ns = latest->mtime_ns;
    }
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
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (edit != NULL)
        find_latest_names(latest, edit);
    g_autoptr(GString) path = g_string_new(NULL);
    Walk walk = {store, sink, cancellable, edit != NULL, link_groups, latest, path};
    return send(&walk, top, edit, error) ||
           ws_fail_in(error, "%.1000s", path->len > 0 ? path->str : "/");
}
