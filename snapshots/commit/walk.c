#include "snapshots/commit/walk.h"

#include "snapshots/commit/folder.h"
#include "snapshots/failure.h"

typedef struct {
    WsStore *store;
    WsSink *sink;
    GCancellable *cancellable;
    GHashTable *link_groups; /* the ids that were sent */
    GString *path;           /* after a failure, where it was */
} Walk;

static gboolean
send_leaf(Walk *walk, const WsEntry *entry, GError **error)
{
    gboolean is_first = entry->link_group == NULL ||
                        g_hash_table_add(walk->link_groups, g_strdup(entry->link_group));
    if (!S_ISREG(entry->mode) || !is_first)
        return walk->sink->add(walk->sink, entry, NULL, error);
    g_autoptr(GInputStream) content = ws_folder_open_file(walk->store, entry, error);
    return content != NULL && walk->sink->add(walk->sink, entry, content, error);
}

static gboolean
send(Walk *walk, const WsEntry *entry, GError **error)
{
    if (!ws_check_cancelled(walk->cancellable, error))
        return FALSE;
    if (!S_ISDIR(entry->mode))
        return send_leaf(walk, entry, error);

    g_autoptr(GPtrArray) entries = ws_folder_load(walk->store, entry, error);
    if (entries == NULL || !walk->sink->add(walk->sink, entry, NULL, error))
        return FALSE;
    gsize length = walk->path->len;
    for (guint i = 0; i < entries->len; i++) {
        const WsEntry *child = entries->pdata[i];
        g_string_append(g_string_append_c(walk->path, '/'), child->name);
        if (!send(walk, child, error))
            return FALSE;
        g_string_truncate(walk->path, length);
    }
    return walk->sink->leave(walk->sink, error);
}

gboolean
ws_commit_walk(WsStore *store, const WsEntry *top, WsSink *sink, GCancellable *cancellable,
               GError **error)
{
    g_autoptr(GHashTable) link_groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    return send(&(Walk){store, sink, cancellable, link_groups, path}, top, error) ||
           ws_fail_in(error, "%.1000s", path->len > 0 ? path->str : "/");
}
