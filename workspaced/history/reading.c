#include "workspaced/history/reading.h"

#include "common/error.h"
#include "workspaced/history/changes.h"

static char *
commit_of_start(WsView *view, GError **error)
{
    WsCheckpoint *start = ws_view_resolve_start(
        view, NULL, (const char *[]){WS_TAG_CREATED, WS_TAG_BASE, NULL}, error);
    return start == NULL ? NULL : g_strdup(ws_view_commit(view, start, error));
}

GPtrArray *
ws_history_diff(WsView *view, const char *from, const char *to, const char *const *paths,
                GError **error)
{
    g_autofree char *old =
        from != NULL ? ws_view_commit_named(view, from, error) : commit_of_start(view, error);
    g_autofree char *new = old == NULL ? NULL : ws_view_commit_named(view, to, error);
    return new == NULL ? NULL : ws_changes_between(view, old, new, paths, error);
}

void
ws_shown_free(WsShown *shown)
{
    g_clear_pointer(&shown->entry, ws_entry_free);
    g_clear_object(&shown->content);
    g_clear_pointer(&shown->children, g_ptr_array_unref);
    g_free(shown);
}

static WsShown *
show_place(WsTree *tree, const char *place, const char *path, const char *checkpoint,
           GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(WsShown) shown = g_new0(WsShown, 1);
    shown->entry = ws_tree_lookup(tree, place, &failure);
    if (g_error_matches(failure, WS_ERROR, WS_ERROR_NOT_FOUND) ||
        g_error_matches(failure, WS_ERROR, WS_ERROR_INVALID))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "there is no %s at checkpoint %s", path,
                            checkpoint);
    if (failure != NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (S_ISDIR(shown->entry->mode))
        shown->children = ws_tree_list(tree, place, error);
    else if (S_ISREG(shown->entry->mode))
        shown->content = ws_tree_read(tree, place, error);
    else
        ws_error_set(error, WS_ERROR_INVALID, "%s is neither a file nor a folder", path);
    return shown->children != NULL || shown->content != NULL ? g_steal_pointer(&shown) : NULL;
}

WsShown *
ws_history_show(WsView *view, const char *checkpoint, const char *path, GError **error)
{
    g_autofree char *commit = ws_view_commit_named(view, checkpoint, error);
    g_autoptr(WsTree) tree = commit == NULL ? NULL : ws_tree_open(view->store, commit, error);
    g_autofree char *place =
        tree == NULL ? NULL : ws_path_to_disk(&view->map, tree, path, TRUE, error);
    return place == NULL ? NULL : show_place(tree, place, path, checkpoint, error);
}
