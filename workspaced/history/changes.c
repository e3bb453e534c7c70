#include "workspaced/history/changes.h"

/* All that some paths can mean: on the disk, and named as a change would be. */
typedef struct {
    GPtrArray *places;
    GPtrArray *names;
} Filter;

static void
filter_clear(Filter *filter)
{
    g_ptr_array_unref(filter->places);
    g_ptr_array_unref(filter->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

static gboolean
extend_filter(const WsView *view, const char *commit, const char *const *paths, Filter *filter,
              GError **error)
{
    g_autoptr(WsTree) tree = ws_tree_open(view->store, commit, error);
    for (; tree != NULL && *paths != NULL; paths++) {
        for (gboolean follows_last = FALSE; follows_last <= TRUE; follows_last++) {
            /* Links that loop must not hide what the path names in the other tree. */
            char *place = ws_path_to_disk(&view->map, tree, *paths, follows_last, NULL);
            if (place == NULL)
                continue;
            g_ptr_array_add(filter->names, ws_path_from_disk(&view->map, place));
            g_ptr_array_add(filter->places, place);
            if (ws_path_holds_source(&view->map, place))
                g_ptr_array_add(filter->places, g_strdup(WS_DISK_SOURCE));
        }
    }
    return tree != NULL;
}

static gboolean
passes(gpointer change, gpointer data)
{
    const GPtrArray *names = data;
    for (guint i = 0; i < names->len; i++) {
        if (ws_path_is_within(((const WsChange *)change)->path, names->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

void
ws_array_filter(GPtrArray *array, gboolean (*is_kept)(gpointer item, gpointer data), gpointer data)
{
    guint kept = 0;
    for (guint i = 0; i < array->len; i++) {
        gpointer item = array->pdata[i];
        if (is_kept(item, data)) {
            array->pdata[i] = array->pdata[kept];
            array->pdata[kept++] = item;
        }
    }
    g_ptr_array_set_size(array, (gint)kept);
}

void
ws_changes_translate(const WsView *view, GPtrArray *changes)
{
    for (guint i = 0; i < changes->len; i++) {
        WsChange *change = changes->pdata[i];
        g_autofree char *place = change->path;
        change->path = ws_path_from_disk(&view->map, place);
    }
    ws_changes_sort(changes);
}

GPtrArray *
ws_changes_between(const WsView *view, const char *old, const char *new, const char *const *paths,
                   GError **error)
{
    gboolean is_filtered = paths != NULL && *paths != NULL;
    g_auto(Filter) filter = {g_ptr_array_new_null_terminated(1, g_free, TRUE),
                             g_ptr_array_new_with_free_func(g_free)};
    if (is_filtered && (!extend_filter(view, old, paths, &filter, error) ||
                        !extend_filter(view, new, paths, &filter, error)))
        return NULL;
    GPtrArray *changes = ws_diff(view->store, old, new,
                                 is_filtered ? (const char *const *)filter.places->pdata : NULL,
                                 view->task->cancellable, error);
    if (changes != NULL)
        ws_changes_translate(view, changes);
    if (changes != NULL && is_filtered)
        ws_array_filter(changes, passes, filter.names);
    return changes;
}
