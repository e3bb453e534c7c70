#include "workspaced/history/restore.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"

#include "snapshots/file-orders.h"
#include "workspaced/core/commits.h"
#include "workspaced/core/events.h"
#include "workspaced/core/seal.h"
#include "workspaced/core/suspend.h"
#include "workspaced/history/carry.h"
#include "workspaced/history/changes.h"
#include "workspaced/history/move.h"
#include "workspaced/runtime/call.h"

void
ws_restore_clear(WsRestore *restore)
{
    g_clear_pointer(&restore->changes, g_ptr_array_unref);
    g_clear_pointer(&restore->findings, g_ptr_array_unref);
}

/* The edit sets these, and the paths themselves. */
static void
add_missing_folders(const WsEdit *edit, const char *place, GPtrArray *changes)
{
    for (const char *at = place, *end; (end = strchr(at + 1, '/')) != NULL; at = end) {
        g_autofree char *name = g_strndup(at + 1, end - at - 1);
        g_autofree char *path = g_strndup(place, end - place);
        edit = g_tree_lookup(edit->children, name);
        if (edit->entry != NULL)
            g_ptr_array_add(changes, ws_change_new(path, NULL, edit->entry));
    }
}

static GPtrArray *
list_changes(const WsView *view, const char *from, const char *to, const WsCargo *cargo,
             GError **error)
{
    return ws_diff(view->store, from, to, (const char *const *)cargo->places->pdata,
                   view->task->cancellable, error);
}

static gboolean
is_carried(const WsCargo *cargo, const char *path)
{
    for (guint i = 0; i < cargo->places->len; i++) {
        if (ws_path_is_within(path, cargo->places->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

/* @changes, and the folders around them: a diff leaves out a folder's time, which they alter. */
static GPtrArray *
list_orders(const WsView *view, const char *source, const WsCargo *cargo, const GPtrArray *changes,
            GError **error)
{
    g_autoptr(WsTree) tree = ws_tree_open(view->store, source, error);
    g_autoptr(GPtrArray) orders = ws_changes_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; tree != NULL && i < changes->len; i++) {
        const WsChange *change = changes->pdata[i];
        g_autofree char *above = g_path_get_dirname(change->path);
        g_autoptr(WsEntry) folder = NULL;
        g_ptr_array_add(orders, ws_change_new(change->path, change->old, change->new));
        g_hash_table_add(seen, g_strdup(change->path));
        if (is_carried(cargo, above) && g_hash_table_add(seen, g_strdup(above)) &&
            !ws_tree_find(tree, above, &folder, error))
            return NULL;
        if (folder != NULL && S_ISDIR(folder->mode))
            g_ptr_array_add(orders, ws_change_new(above, folder, folder));
    }
    ws_changes_sort(orders);
    return tree != NULL ? g_steal_pointer(&orders) : NULL;
}

static gboolean
send_to_guest(WsTurn *turn, const GPtrArray *changes, GError **error)
{
    GCancellable *cancellable = turn->task->cancellable;
    g_autoptr(WsScratch) folder = ws_scratch_new(turn->core->scratch_folder, error);
    if (folder == NULL)
        return FALSE;
    g_autofree char *path = g_build_filename(folder, "orders", NULL);
    ws_autofd int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return ws_fail_errno(error, "cannot create %s", path);
    if (!ws_file_orders_write(turn->core->store, changes, fd, cancellable, error))
        return FALSE;
    lseek(fd, 0, SEEK_SET);

    /* A guest may take any time, so a stop or a rollback can cut in. */
    ws_ticket_yield(turn->ticket, cancellable);
    WsSessionSpec spec = {WS_SESSION_APPLY, (char *[]){NULL}, .user = "0", .folder = "/"};
    g_autoptr(GString) said = g_string_new(NULL);
    WsExit ending = {0};
    return ws_call_run(turn->workspace->machine->guest, &spec, fd, ws_call_keep_tail, said, &ending,
                       cancellable, error) &&
           (ending.status == 0 || ws_fail(error, WS_ERROR_FAILED, "%s", g_strchomp(said->str)));
}

static gboolean
differs_in_substance(gpointer item, gpointer unused)
{
    const WsChange *change = item;
    return change->old == NULL || change->new == NULL ||
           !ws_entry_same_file(change->old, change->new);
}

/* The guest did the writing, so its word is not taken for it. */
static gboolean
verify(WsView *view, const WsCarriage *carriage, const WsCargo *cargo, GError **error)
{
    g_autofree char *result =
        ws_view_reload(view, error) ? ws_view_commit_named(view, "latest", error) : NULL;
    g_autoptr(GPtrArray) left =
        result == NULL ? NULL : list_changes(view, result, carriage->source, cargo, error);
    if (left == NULL)
        return FALSE;
    ws_array_filter(left, differs_in_substance, NULL);
    ws_changes_translate(view, left);
    return left->len == 0 ||
           ws_fail(error, WS_ERROR_CONFLICT,
                   "%s differs again already: something in the workspace writes it. Stop the "
                   "workspace, and restore then",
                   ((const WsChange *)left->pdata[0])->path);
}

static gboolean
write_live(WsMove *move, const WsCarriage *carriage, const WsCargo *cargo, const GPtrArray *changes,
           const WsLabel *label, GError **error)
{
    g_autoptr(GPtrArray) orders = list_orders(move->view, carriage->source, cargo, changes, error);
    if (orders == NULL)
        return FALSE;
    if (send_to_guest(move->turn, orders, error))
        return ws_seal_checkpoint(move->turn, label, NULL, error) &&
               verify(move->view, carriage, cargo, error);
    g_prefix_error(error, "the workspace did not take all files (stop it, and restore then): ");
    return FALSE;
}

static gboolean
restore(WsMove *move, WsCheckpoint *source, const char *const *paths, WsRestore *result,
        GError **error)
{
    WsView *view = move->view;
    WsCheckpoint *present = ws_view_record_present(view, move->turn, "Before a restore", error);
    WsCarriage carriage = {.paths = paths};
    g_autoptr(WsCargo) cargo = NULL;
    if (present == NULL || (carriage.destination = ws_view_commit(view, present, error)) == NULL ||
        (carriage.source = ws_view_commit(view, source, error)) == NULL ||
        (cargo = ws_cargo_new(view, &carriage, error)) == NULL ||
        (result->findings = ws_cargo_audit(view, &carriage, cargo, error)) == NULL ||
        (result->changes =
             list_changes(view, carriage.destination, carriage.source, cargo, error)) == NULL)
        return FALSE;
    if (result->changes->len == 0)
        return TRUE;
    for (guint i = 0; i < cargo->places->len; i++)
        add_missing_folders(cargo->edit, cargo->places->pdata[i], result->changes);
    ws_changes_sort(result->changes);

    g_autofree char *line = ws_command_line_of(paths);
    g_autofree char *message =
        g_strdup_printf("Restored from %" G_GINT64_FORMAT ": %s", source->number, line);
    WsLabel label = {WS_CAUSE_RECOVERY, message, NULL};
    if (view->workspace->machine != NULL
            ? !write_live(move, &carriage, cargo, result->changes, &label, error)
            : !ws_move_build(move, carriage.destination, cargo->edit, error) ||
                  !ws_move_switch(move, &(WsArrival){present, &label, NULL, NULL}, error))
        return FALSE;
    result->head = move->turn->record->head;
    ws_changes_translate(view, result->changes);
    ws_events_note(view->workspace, result->head, "%s", message);
    return TRUE;
}

gboolean
ws_history_restore(WsView *view, const WsRestoreRequest *request, WsRestore *out_restore,
                   GError **error)
{
    if (request->paths == NULL || *request->paths == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "there is no path to restore");
    WsCheckpoint *source =
        ws_view_resolve_sound(view, request->checkpoint, request->is_forced, error);
    if (source == NULL || !ws_commits_catch_up(view->task, view->workspace, error))
        return FALSE;
    out_restore->source = source->number;
    WsMove *move = ws_move_begin(view, WS_PLACE_FIRM, error);
    return move != NULL &&
           ws_move_end(move,
                       ws_resume(move->turn, error) &&
                           restore(move, source, request->paths, out_restore, error),
                       error);
}
