#include "workspaced/core/workspace.h"

#include "common/error.h"
#include "common/places.h"

WsWorkspace *
ws_workspace_add(WsCore *core, const char *id)
{
    WsWorkspace *workspace = g_atomic_rc_box_new0(WsWorkspace);
    workspace->core = core;
    workspace->id = g_strdup(id);
    workspace->activity = ws_activity_new();
    g_autofree char *all_jobs = ws_home_path(WS_JOBS_FOLDER);
    g_autofree char *jobs = g_build_filename(all_jobs, id, NULL);
    workspace->jobs = ws_job_book_new(jobs);
    workspace->gate = ws_gate_new(&core->egress, id);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&core->lock);
    g_hash_table_insert(core->workspaces, workspace->id, ws_workspace_ref(workspace));
    return workspace;
}

void
ws_workspace_forget(WsWorkspace *workspace)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&workspace->core->lock);
    g_hash_table_remove(workspace->core->workspaces, workspace->id);
}

WsWorkspace *
ws_workspace_find(WsCore *core, const char *name, WsRecord **out_record, GError **error)
{
    g_autoptr(WsRecord) record = ws_record_find(core->catalog, name, error);
    if (record == NULL)
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&core->lock);
    WsWorkspace *workspace = g_hash_table_lookup(core->workspaces, record->id);
    if (workspace == NULL)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "%s has just been deleted", name);
    if (out_record != NULL)
        *out_record = g_steal_pointer(&record);
    return ws_workspace_ref(workspace);
}

WsWorkspace *
ws_workspace_ref(WsWorkspace *workspace)
{
    return g_atomic_rc_box_acquire(workspace);
}

static void
workspace_clear(gpointer data)
{
    WsWorkspace *workspace = data;
    ws_monitor_clear(&workspace->turns.monitor);
    ws_monitor_clear(&workspace->commits.monitor);
    ws_monitor_clear(&workspace->rebuilds.monitor);
    ws_monitor_clear(&workspace->trials_lock);
    ws_activity_free(workspace->activity);
    ws_job_book_free(workspace->jobs);
    g_mutex_clear(&workspace->policy_lock);
    ws_gate_unref(workspace->gate);
    g_strfreev(workspace->probed);
    g_free(workspace->id);
}

void
ws_workspace_unref(WsWorkspace *workspace)
{
    g_atomic_rc_box_release_full(workspace, workspace_clear);
}

void
ws_workspace_set_open_guest(WsWorkspace *workspace, WsGuest *guest)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&workspace->core->lock);
    g_clear_pointer(&workspace->open_guest, ws_guest_unref);
    workspace->open_guest = guest != NULL ? ws_guest_ref(guest) : NULL;
}

WsGuest *
ws_workspace_get_open_guest(WsWorkspace *workspace)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&workspace->core->lock);
    WsGuest *guest = workspace->open_guest;
    return guest != NULL && !ws_guest_is_lost(guest) ? ws_guest_ref(guest) : NULL;
}

WsWorkspace *
ws_workspace_enter(WsWorkspace *workspace)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&workspace->core->lock);
    workspace->users++;
    return ws_workspace_ref(workspace);
}

void
ws_workspace_leave(WsWorkspace *workspace)
{
    g_mutex_lock(&workspace->core->lock);
    workspace->users--;
    workspace->last_use_us = g_get_monotonic_time();
    g_mutex_unlock(&workspace->core->lock);
    ws_workspace_unref(workspace);
}

gint64
ws_workspace_last_use(WsWorkspace *workspace)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&workspace->core->lock);
    return workspace->users > 0 ? g_get_monotonic_time() : workspace->last_use_us;
}
