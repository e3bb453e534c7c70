#include "snapshots/edit.h"

#include <string.h>

#include "common/error.h"

static int
compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

WsEdit *
ws_edit_new(void)
{
    WsEdit *self = g_new0(WsEdit, 1);
    self->children = g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)ws_edit_free);
    return self;
}

void
ws_edit_free(WsEdit *self)
{
    ws_entry_free(self->entry);
    g_free(self->text);
    g_tree_unref(self->children);
    g_free(self);
}

WsEdit *
ws_edit_child(WsEdit *self, const char *name)
{
    WsEdit *child = g_tree_lookup(self->children, name);
    if (child == NULL)
        g_tree_insert(self->children, g_strdup(name), child = ws_edit_new());
    return child;
}

void
ws_edit_set(WsEdit *self, WsEntry *entry)
{
    ws_entry_free(self->entry);
    self->entry = entry;
    self->is_set = TRUE;
}

WsEntry *
ws_edit_empty_folder(const WsEntry *folder)
{
    WsEntry *copy = ws_entry_copy(folder);
    copy->object[0] = copy->side_tree[0] = '\0';
    return copy;
}

static GStrv
split_path(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (GStrv part = parts; *part != NULL; part++) {
        if (**part != '\0')
            g_strv_builder_add(names, *part);
    }
    return g_strv_builder_end(names);
}

/* Whether @edit brings all that the source's @folder has. */
static gboolean
brings_whole(const WsEdit *edit, const WsEntry *folder)
{
    return edit->entry != NULL && folder != NULL && S_ISDIR(folder->mode) &&
           ws_entry_same_objects(edit->entry, folder) && g_tree_nnodes(edit->children) == 0;
}

gboolean
ws_edit_carry(WsEdit *top, WsTree *source, WsTree *destination, const char *path, GError **error)
{
    g_autoptr(WsEntry) entry = NULL;
    if (!ws_tree_find(source, path, &entry, error))
        return FALSE;

    g_auto(GStrv) names = split_path(path);
    g_autoptr(GString) folder = g_string_new("/");
    WsEdit *edit = top;
    for (guint i = 0; names[i] != NULL; i++) {
        g_autoptr(WsEntry) theirs = NULL;
        g_autoptr(WsEntry) ours = NULL;
        if (!ws_tree_find(source, folder->str, &theirs, error) ||
            !ws_tree_find(destination, folder->str, &ours, error))
            return FALSE;
        if (brings_whole(edit, theirs))
            return TRUE;
        const WsEntry *obstacle = theirs != NULL && !S_ISDIR(theirs->mode) ? theirs : ours;
        if (obstacle != NULL && !S_ISDIR(obstacle->mode))
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "\"%s\" on the way to it is not a folder in both states",
                           obstacle->name);
        if (ours == NULL && theirs != NULL && !edit->is_set)
            ws_edit_set(edit, ws_edit_empty_folder(theirs));
        edit = ws_edit_child(edit, names[i]);
        g_string_append_printf(folder, "%s/", names[i]);
    }
    ws_edit_set(edit, g_steal_pointer(&entry));
    g_clear_pointer(&edit->text, g_free);
    g_tree_remove_all(edit->children);
    return TRUE;
}
