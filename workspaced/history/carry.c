#include "workspaced/history/carry.h"

#include <string.h>

#include "common/error.h"
#include "workspaced/history/audit/audit.h"

void
ws_cargo_free(WsCargo *cargo)
{
    g_ptr_array_unref(cargo->places);
    ws_edit_free(cargo->edit);
    g_free(cargo);
}

typedef struct {
    const WsView *view;
    WsTree *source;
    WsTree *destination;
    gboolean may_remove;
} Ends;

static gboolean
check_present(const Ends *ends, const char *place, GError **error)
{
    g_autoptr(WsEntry) theirs = NULL;
    g_autoptr(WsEntry) ours = NULL;
    if (!ws_tree_find(ends->source, place, &theirs, error) ||
        !ws_tree_find(ends->destination, place, &ours, error))
        return FALSE;
    return theirs != NULL || (ends->may_remove && ours != NULL) ||
           ws_fail(error, WS_ERROR_NOT_FOUND,
                   ends->may_remove ? "it is in neither state" : "it is not in that checkpoint");
}

static char *
find_place(const Ends *ends, const char *path, GError **error)
{
    const WsPathMap *map = &ends->view->map;
    if (*path == '\0')
        return ws_fail_null(error, WS_ERROR_INVALID, "a path cannot be empty");
    /* A slash or a dot at the end would have a link followed. */
    g_autofree char *plain = g_str_has_prefix(path, "disk:/")
                                 ? g_strdup(path)
                                 : g_canonicalize_filename(path, map->workspace_folder);
    g_autofree char *place = ws_path_to_disk(map, ends->source, plain, FALSE, error);
    g_autofree char *other =
        place == NULL ? NULL : ws_path_to_disk(map, ends->destination, plain, FALSE, error);
    if (other == NULL)
        return NULL;
    if (!g_str_equal(place, other))
        return ws_fail_null(error, WS_ERROR_CONFLICT,
                            "a link on the way to it is not the same in both states, and is not "
                            "followed; name the link itself, or where the files really are");
    return check_present(ends, place, error) ? g_steal_pointer(&place) : NULL;
}

/* Takes @place. */
static void
add_place(GPtrArray *places, char *place)
{
    for (guint i = places->len; i-- > 0;) {
        if (ws_path_is_within(place, places->pdata[i])) {
            g_free(place);
            return;
        }
        if (ws_path_is_within(places->pdata[i], place))
            g_ptr_array_remove_index(places, i);
    }
    g_ptr_array_add(places, place);
}

static gboolean
load(WsCargo *cargo, const Ends *ends, const char *const *paths, GError **error)
{
    for (; *paths != NULL; paths++) {
        char *place = find_place(ends, *paths, error);
        if (place == NULL) {
            g_prefix_error(error, "%s: ", *paths);
            return FALSE;
        }
        if (ws_path_holds_source(&ends->view->map, place))
            add_place(cargo->places, g_strdup(WS_DISK_SOURCE));
        add_place(cargo->places, place);
    }
    for (guint i = 0; i < cargo->places->len; i++) {
        const char *place = cargo->places->pdata[i];
        if (!ws_edit_carry(cargo->edit, ends->source, ends->destination, place, error)) {
            g_autofree char *path = ws_path_from_disk(&ends->view->map, place);
            g_prefix_error(error, "%s: ", path);
            return FALSE;
        }
    }
    return TRUE;
}

WsCargo *
ws_cargo_new(const WsView *view, const WsCarriage *carriage, GError **error)
{
    g_autoptr(WsTree) source = ws_tree_open(view->store, carriage->source, error);
    g_autoptr(WsTree) destination =
        source == NULL ? NULL : ws_tree_open(view->store, carriage->destination, error);
    if (destination == NULL)
        return NULL;
    g_autoptr(WsCargo) cargo = g_new(WsCargo, 1);
    *cargo = (WsCargo){g_ptr_array_new_null_terminated(1, g_free, TRUE), ws_edit_new()};
    Ends ends = {view, source, destination, carriage->may_remove};
    return load(cargo, &ends, carriage->paths, error) ? g_steal_pointer(&cargo) : NULL;
}

GPtrArray *
ws_cargo_audit(const WsView *view, const WsCarriage *carriage, const WsCargo *cargo, GError **error)
{
    GPtrArray *findings = ws_audit_commits(view, carriage->destination, carriage->source,
                                           (const char *const *)cargo->places->pdata, error);
    for (guint i = 0; findings != NULL && i < findings->len; i++) {
        const WsAuditFinding *finding = findings->pdata[i];
        g_autofree char *warning = g_strdup_printf("audit: %s is carried over (%s: %s)",
                                                   finding->path, finding->rule, finding->why);
        ws_progress_warn(view->task->progress, warning);
    }
    return findings;
}
