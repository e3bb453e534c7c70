#include "workspaced/core/history.h"

#include <string.h>

#include "common/error.h"
#include "workspaced/core/commits.h"
#include "workspaced/core/paths.h"
#include "workspaced/core/seal.h"

#define MAX_MESSAGE_LENGTH 4096

gboolean
ws_history_checkpoint(const WsTask *task, const char *name, const char *message, const char *tag,
                      gint64 *out_number, GError **error)
{
    if (message != NULL &&
        (strlen(message) > MAX_MESSAGE_LENGTH || !g_utf8_validate(message, -1, NULL)))
        return ws_fail(error, WS_ERROR_INVALID, "the message must be UTF-8, and at most %d bytes",
                       MAX_MESSAGE_LENGTH);
    g_autoptr(WsTurn) turn = ws_turn_begin(task, name, WS_PLACE_FIRM, error);
    if (turn == NULL)
        return FALSE;
    if (tag != NULL) {
        g_autoptr(GPtrArray) all = ws_checkpoint_list(task->core->catalog, turn->record->id, error);
        if (all == NULL || !ws_checkpoints_check_tag(all, tag, error))
            return FALSE;
    }
    if (!ws_seal_checkpoint(turn, message != NULL ? message : "", (const char *[]){tag, NULL},
                            error))
        return FALSE;
    *out_number = turn->record->head;
    return TRUE;
}

/* A workspace's history as it was at one moment. */
typedef struct {
    const WsTask *task;
    WsWorkspace *workspace;
    WsRecord *record;
    GPtrArray *checkpoints;
} View;

static void
view_clear(View *view)
{
    g_clear_pointer(&view->workspace, ws_workspace_unref);
    g_clear_pointer(&view->record, ws_record_free);
    g_clear_pointer(&view->checkpoints, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(View, view_clear)

static gboolean
view_open(View *view, const char *name, gboolean waits_for_commits, GError **error)
{
    WsCore *core = view->task->core;
    view->workspace = ws_workspace_find(core, name, &view->record, error);
    return view->workspace != NULL &&
           (!waits_for_commits || ws_commits_catch_up(view->task, view->workspace, error)) &&
           (view->checkpoints = ws_checkpoint_list(core->catalog, view->record->id, error)) != NULL;
}

GPtrArray *
ws_history_log(const WsTask *task, const char *name, gboolean wait, gint64 *out_head,
               GError **error)
{
    g_auto(View) view = {.task = task};
    if (!view_open(&view, name, wait, error))
        return NULL;
    *out_head = view.record->head;
    return g_steal_pointer(&view.checkpoints);
}

/* The present is read like any checkpoint, from outside, but is not listed as one. */
static char *
commit_of_now(const View *view, GError **error)
{
    g_autoptr(WsTurn) turn = ws_turn_begin(view->task, view->record->name, WS_PLACE_FIRM, error);
    g_autofree char *layer = turn == NULL ? NULL : ws_seal(turn, error);
    g_clear_pointer(&turn, ws_turn_end);
    return layer == NULL ? NULL : ws_commits_of_layer(view->task, view->workspace, layer, error);
}

static char *
commit_of(const View *view, const char *name, GError **error)
{
    if (g_str_equal(name, WS_NOW))
        return commit_of_now(view, error);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    const WsCheckpoint *checkpoint =
        ws_checkpoints_resolve(view->checkpoints, name, view->record->head, now, error);
    return checkpoint == NULL ? NULL
                              : ws_commits_get(view->task, view->workspace, checkpoint, error);
}

static gboolean
add_filters(const View *view, const char *commit, const char *const *paths, GStrvBuilder *filters,
            GError **error)
{
    WsPathMap map = ws_path_map(view->record);
    g_autoptr(WsTree) tree = ws_tree_open(view->task->core->store, commit, error);
    for (; tree != NULL && *paths != NULL; paths++) {
        for (gboolean follows_last = FALSE; follows_last <= TRUE; follows_last++) {
            /* Links that loop must not hide what the path names in the other tree. */
            g_autofree char *place = ws_path_to_disk(&map, tree, *paths, follows_last, NULL);
            g_autofree char *filter = place != NULL
                                          ? ws_path_from_disk(&map, place)
                                          : g_canonicalize_filename(*paths, map.workspace_folder);
            g_strv_builder_add(filters, filter);
        }
    }
    return tree != NULL;
}

/* All that @paths can mean, before and after, named as a change would be. */
static GStrv
resolve_filters(const View *view, const char *old, const char *new, const char *const *paths,
                GError **error)
{
    g_autoptr(GStrvBuilder) filters = g_strv_builder_new();
    return add_filters(view, old, paths, filters, error) &&
                   add_filters(view, new, paths, filters, error)
               ? g_strv_builder_end(filters)
               : NULL;
}

static gboolean
passes(const char *path, GStrv filters)
{
    for (GStrv filter = filters; *filter != NULL; filter++) {
        if (ws_path_is_within(path, *filter))
            return TRUE;
    }
    return *filters == NULL;
}

static int
compare_changes(gconstpointer a, gconstpointer b)
{
    return strcmp((*(const WsChange *const *)a)->path, (*(const WsChange *const *)b)->path);
}

static void
translate(const View *view, GPtrArray *changes, GStrv filters)
{
    WsPathMap map = ws_path_map(view->record);
    guint kept = 0;
    for (guint i = 0; i < changes->len; i++) {
        WsChange *change = changes->pdata[i];
        g_autofree char *disk_path = change->path;
        change->path = ws_path_from_disk(&map, disk_path);
        if (passes(change->path, filters)) {
            changes->pdata[i] = changes->pdata[kept];
            changes->pdata[kept++] = change;
        }
    }
    g_ptr_array_set_size(changes, (gint)kept);
    g_ptr_array_sort(changes, compare_changes);
}

GPtrArray *
ws_history_diff(const WsTask *task, const char *name, const char *from, const char *to,
                const char *const *paths, GError **error)
{
    g_auto(View) view = {.task = task};
    if (!view_open(&view, name, FALSE, error))
        return NULL;
    if (from == NULL)
        from = ws_checkpoints_get_tagged(view.checkpoints, WS_TAG_CREATED) != NULL ? WS_TAG_CREATED
                                                                                   : WS_TAG_BASE;
    g_autofree char *old = commit_of(&view, from, error);
    g_autofree char *new = old == NULL ? NULL : commit_of(&view, to, error);
    g_auto(GStrv) filters = new == NULL ? NULL : resolve_filters(&view, old, new, paths, error);
    GPtrArray *changes = filters == NULL
                             ? NULL
                             : ws_diff(task->core->store, old, new, NULL, task->cancellable, error);
    if (changes != NULL)
        translate(&view, changes, filters);
    return changes;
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
ws_history_show(const WsTask *task, const char *name, const char *checkpoint, const char *path,
                GError **error)
{
    g_auto(View) view = {.task = task};
    if (!view_open(&view, name, FALSE, error))
        return NULL;
    WsPathMap map = ws_path_map(view.record);
    g_autofree char *commit = commit_of(&view, checkpoint, error);
    g_autoptr(WsTree) tree = commit == NULL ? NULL : ws_tree_open(task->core->store, commit, error);
    g_autofree char *place = tree == NULL ? NULL : ws_path_to_disk(&map, tree, path, TRUE, error);
    return place == NULL ? NULL : show_place(tree, place, path, checkpoint, error);
}
