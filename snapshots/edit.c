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

gboolean
ws_edit_carry(WsEdit *top, WsTree *source, WsTree *destination, const char *path, GError **error)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    g_autoptr(GString) done = g_string_new(NULL);
    WsEdit *edit = top;
    for (GStrv name = names; *name != NULL && name[1] != NULL; name++) {
        g_string_append_printf(done, "/%s", *name);
        g_autoptr(WsEntry) theirs = NULL;
        g_autoptr(WsEntry) ours = NULL;
        if (!ws_tree_find(source, done->str, &theirs, error) ||
            !ws_tree_find(destination, done->str, &ours, error))
            return FALSE;
        if ((theirs != NULL && !S_ISDIR(theirs->mode)) || (ours != NULL && !S_ISDIR(ours->mode)))
            return ws_fail(error, WS_ERROR_CONFLICT,
                           "\"%s\" on the way to it is not a folder in both states", *name);
        edit = ws_edit_child(edit, *name);
        if (ours == NULL && theirs != NULL && !edit->is_set)
            ws_edit_set(edit, ws_edit_empty_folder(theirs));
    }

    WsEntry *entry = NULL;
    if (!ws_tree_find(source, path, &entry, error))
        return FALSE;
    ws_edit_set(names[0] == NULL ? top : ws_edit_child(edit, strrchr(path, '/') + 1), entry);
    return TRUE;
}
