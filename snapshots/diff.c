#include "snapshots/diff.h"

#include <string.h>

#include "snapshots/commit/commit.h"
#include "snapshots/commit/folder.h"
#include "snapshots/failure.h"

/* A guest can make millions of paths of half a megabyte each. */
#define MAX_PATH_BYTES (512 * 1024 * 1024)

typedef struct {
    WsStore *store;
    GCancellable *cancellable;
    GString *path; /* empty at the top */
    GPtrArray *changes;
    gsize path_bytes; /* of all changes */
} Diff;

static gboolean compare(Diff *diff, const WsEntry *old, const WsEntry *new, GError **error);

static void
free_change(gpointer data)
{
    g_autofree WsChange *change = data;
    g_free(change->path);
}

static void
note(Diff *diff, WsChangeKind kind, const WsEntry *entry)
{
    WsChange *change = g_new(WsChange, 1);
    *change =
        (WsChange){kind, g_strdup(diff->path->len ? diff->path->str : "/"), S_ISDIR(entry->mode)};
    g_ptr_array_add(diff->changes, change);
    diff->path_bytes += diff->path->len;
}

static GPtrArray *
load(Diff *diff, const WsEntry *folder, GError **error)
{
    if (!ws_check_cancelled(diff->cancellable, error))
        return NULL;
    return folder == NULL ? ws_entries_new() : ws_folder_load(diff->store, folder, error);
}

static gboolean
compare_named(Diff *diff, const char *name, const WsEntry *old, const WsEntry *new, GError **error)
{
    if (diff->path_bytes > MAX_PATH_BYTES)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "the differences are too many to list");
    gsize length = diff->path->len;
    g_string_append(g_string_append_c(diff->path, '/'), name);
    gboolean compared = compare(diff, old, new, error);
    g_string_truncate(diff->path, length);
    return compared;
}

/* Either folder may be NULL. */
static gboolean
compare_folders(Diff *diff, const WsEntry *old, const WsEntry *new, GError **error)
{
    g_autoptr(GPtrArray) before = load(diff, old, error);
    g_autoptr(GPtrArray) after = before == NULL ? NULL : load(diff, new, error);
    if (after == NULL)
        return FALSE;

    for (guint i = 0; i < before->len; i++) {
        const WsEntry *entry = before->pdata[i];
        if (!compare_named(diff, entry->name, entry, ws_entries_find(after, entry->name), error))
            return FALSE;
    }
    for (guint i = 0; i < after->len; i++) {
        const WsEntry *entry = after->pdata[i];
        if (ws_entries_find(before, entry->name) == NULL &&
            !compare_named(diff, entry->name, NULL, entry, error))
            return FALSE;
    }
    return TRUE;
}

/* One of the two may be NULL. */
static gboolean
compare(Diff *diff, const WsEntry *old, const WsEntry *new, GError **error)
{
    if (old == NULL || new == NULL) {
        const WsEntry *only = old != NULL ? old : new;
        g_assert(only != NULL);
        note(diff, old != NULL ? WS_CHANGE_DELETED : WS_CHANGE_ADDED, only);
        return !S_ISDIR(only->mode) || compare_folders(diff, old, new, error);
    }
    if (S_ISDIR(old->mode) != S_ISDIR(new->mode))
        return compare(diff, old, NULL, error) && compare(diff, NULL, new, error);

    gboolean is_folder = S_ISDIR(new->mode);
    gboolean same_objects = ws_entry_same_objects(old, new);
    if (!ws_entry_same_attributes(old, new) ||
        (!is_folder && (!same_objects || !ws_entry_same_time(old, new))))
        note(diff, WS_CHANGE_MODIFIED, new);
    return !is_folder || same_objects || compare_folders(diff, old, new, error);
}

static int
compare_paths(const void *a, const void *b)
{
    return strcmp((*(WsChange *const *)a)->path, (*(WsChange *const *)b)->path);
}

GPtrArray *
ws_diff(WsStore *store, const char *from, const char *to, GCancellable *cancellable, GError **error)
{
    g_autoptr(WsEntry) old = ws_commit_load_top(store, from, error);
    g_autoptr(WsEntry) new = old == NULL ? NULL : ws_commit_load_top(store, to, error);
    if (new == NULL)
        return NULL;

    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(free_change);
    if (!compare(&(Diff){store, cancellable, path, changes, 0}, old, new, error))
        return NULL;
    g_ptr_array_sort(changes, compare_paths); /* stable: a deletion stays before its addition */
    return g_steal_pointer(&changes);
}
