#include "snapshots/tree.h"

#include <string.h>

#include "common/error.h"
#include "snapshots/commit/commit.h"
#include "snapshots/commit/folder.h"
#include "snapshots/file.h"

typedef struct {
    const WsEntry *folder; /* borrowed from the level above */
    GPtrArray *entries;
} Level;

struct WsTree {
    WsStore *store;
    WsEntry *top;
    GArray *levels; /* the folders along the last path, so that its neighbours are found quickly */
};

static void
clear_level(gpointer level)
{
    g_ptr_array_unref(((Level *)level)->entries);
}

WsTree *
ws_tree_open(WsStore *store, const char *commit, GError **error)
{
    WsEntry *top = ws_commit_load_top(store, commit, error);
    if (top == NULL)
        return NULL;
    WsTree *self = g_new(WsTree, 1);
    *self = (WsTree){store, top, g_array_new(FALSE, FALSE, sizeof(Level))};
    g_array_set_clear_func(self->levels, clear_level);
    return self;
}

void
ws_tree_free(WsTree *self)
{
    if (self == NULL)
        return;
    g_array_unref(self->levels);
    ws_entry_free(self->top);
    g_free(self);
}

static const GPtrArray *
entries_of(WsTree *self, const WsEntry *folder, guint depth, GError **error)
{
    if (depth < self->levels->len && g_array_index(self->levels, Level, depth).folder == folder)
        return g_array_index(self->levels, Level, depth).entries;

    Level level = {folder, ws_folder_load(self->store, folder, error)};
    if (level.entries == NULL)
        return NULL;
    g_array_set_size(self->levels, depth);
    g_array_append_val(self->levels, level);
    return level.entries;
}

static const WsEntry *
find(WsTree *self, const char *path, guint *out_depth, GError **error)
{
    if (path[0] != '/')
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not an absolute path", path);

    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    const WsEntry *entry = self->top;
    guint depth = 0;
    for (char **name = names; *name != NULL; name++) {
        if (**name == '\0')
            continue;
        gboolean is_folder = S_ISDIR(entry->mode);
        const GPtrArray *entries = is_folder ? entries_of(self, entry, depth++, error) : NULL;
        if (is_folder && entries == NULL)
            return NULL;
        entry = is_folder ? ws_entries_find(entries, *name) : NULL;
        if (entry == NULL)
            return ws_fail_null(error, WS_ERROR_NOT_FOUND, "%s does not exist", path);
    }
    if (out_depth != NULL)
        *out_depth = depth;
    return entry;
}

WsEntry *
ws_tree_lookup(WsTree *self, const char *path, GError **error)
{
    const WsEntry *entry = find(self, path, NULL, error);
    return entry == NULL ? NULL : ws_entry_copy(entry);
}

gboolean
ws_tree_find(WsTree *self, const char *path, WsEntry **out_entry, GError **error)
{
    g_autoptr(GError) failure = NULL;
    *out_entry = ws_tree_lookup(self, path, &failure);
    if (failure == NULL || g_error_matches(failure, WS_ERROR, WS_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

GPtrArray *
ws_tree_list(WsTree *self, const char *path, GError **error)
{
    guint depth = 0;
    const WsEntry *folder = find(self, path, &depth, error);
    if (folder == NULL)
        return NULL;
    if (!S_ISDIR(folder->mode))
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not a folder", path);
    const GPtrArray *entries = entries_of(self, folder, depth, error);
    if (entries == NULL)
        return NULL;

    GPtrArray *copies = ws_entries_new();
    for (guint i = 0; i < entries->len; i++)
        g_ptr_array_add(copies, ws_entry_copy(entries->pdata[i]));
    return copies;
}

GInputStream *
ws_tree_read(WsTree *self, const char *path, GError **error)
{
    const WsEntry *entry = find(self, path, NULL, error);
    if (entry == NULL)
        return NULL;
    if (!S_ISREG(entry->mode))
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not a regular file", path);
    return ws_file_open(self->store, entry, error);
}
