#include "workspaced/core/commits.h"

#include "common/error.h"
#include "common/places.h"
#include "snapshots/capture.h"
#include "workspaced/core/machine.h"

/* The holder of a workspace's place in the queue of commits. */
typedef struct {
    const WsTask *task;
    WsWorkspace *workspace;
    WsTicket *ticket;
    WsRecord *record;
    GPtrArray *checkpoints;
} Committer;

static void
committer_free(Committer *self)
{
    g_clear_pointer(&self->ticket, ws_ticket_free);
    g_clear_pointer(&self->record, ws_record_free);
    g_clear_pointer(&self->checkpoints, g_ptr_array_unref);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Committer, committer_free)

/* Mounts the disk in a machine of its own, whose writes go to @file. The host's kernel never sees
 * a filesystem that a guest wrote, and the sealed layers stay as they are. */
static gboolean
replay_journal(Committer *self, WsChain *chain, const WsLayerFile *file, GError **error)
{
    WsRuntime *runtime = self->task->core->runtime;
    g_ptr_array_add(chain->paths, g_strdup(file->path));
    WsMachineSpec spec = ws_machine_spec(self->record, chain);
    spec.id = file->id;
    g_autoptr(WsMachine) machine =
        runtime->start(runtime, &spec, NULL, self->task->cancellable, error);
    if (machine != NULL &&
        ws_call(machine->guest, WS_MESSAGE_REPLAY, g_variant_new_uint64(spec.disk_size),
                WS_DISK_TIMEOUT_MS, self->task->cancellable, error))
        return TRUE;
    g_prefix_error(error, "cannot replay the disk's journal: ");
    return FALSE;
}

static char *
capture_chain(Committer *self, const WsChain *chain, WsCaptureRequest request,
              WsCaptureStats *out_stats, GError **error)
{
    const WsTask *task = self->task;
    WsRuntime *runtime = task->core->runtime;
    WsCapabilities capabilities;
    if (!runtime->prepare(runtime, &capabilities, NULL, task->cancellable, error))
        return NULL;
    g_autofree char *reader = ws_installed_path(WS_INSTALLED_READER);
    g_autofree char *plan = ws_plan_to_json(self->record->plan);
    request.layers = (const char *const *)chain->paths->pdata;
    request.parent_commit = chain->known_commit;
    request.parent_depth = chain->known_depth;
    request.reader_path = reader;
    request.confine = capabilities.is_confined;
    request.workspace_id = self->record->id;
    request.plan_json = plan;
    return ws_capture(task->core->store, &request, out_stats, task->cancellable, error);
}

static char *
capture(Committer *self, const char *layer, const WsCaptureRequest *request,
        WsCaptureStats *out_stats, GError **error)
{
    WsCatalog *catalog = self->task->core->catalog;
    g_autoptr(WsChain) chain = ws_chain_load(catalog, layer, error);
    if (chain == NULL)
        return NULL;
    g_autoptr(GError) failure = NULL;
    g_autofree char *commit = capture_chain(self, chain, *request, out_stats, &failure);
    if (commit != NULL)
        return ws_layer_set_commit(catalog, layer, commit, error) ? g_steal_pointer(&commit) : NULL;
    if (!g_error_matches(failure, WS_ERROR, WS_ERROR_UNCLEAN)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }

    /* This commit is not what the layer's own blocks hold, so no later one may reuse from it. */
    g_autoptr(WsLayerFile) file = ws_layer_file_create(self->record->order->disk, error);
    if (file == NULL || !replay_journal(self, chain, file, error))
        return NULL;
    return capture_chain(self, chain, *request, out_stats, error);
}

/* Fails only if the outcome cannot be recorded, or the task is cancelled. */
static gboolean
commit_checkpoint(Committer *self, WsCheckpoint *checkpoint, GError **error)
{
    const WsCheckpoint *parent = ws_checkpoints_get(self->checkpoints, checkpoint->parent);
    g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, checkpoint->number);
    g_autofree char *ref = ws_workspace_ref_name(self->workspace, number);
    WsCaptureRequest request = {
        .ref = ref,
        .history_parent = parent != NULL ? parent->commit : self->record->image->commit,
        .subject = checkpoint->message,
        .time = checkpoint->time_us / G_USEC_PER_SEC,
    };
    WsCaptureStats stats = {0};
    g_autoptr(GError) failure = NULL;
    ws_progress_step(self->task->progress, "Committing checkpoint %s", number);
    checkpoint->commit = capture(self, checkpoint->layer, &request, &stats, &failure);
    if (failure != NULL && g_cancellable_is_cancelled(self->task->cancellable))
        return ws_fail(error, WS_ERROR_CANCELLED, "it was cancelled");
    if (failure != NULL)
        g_message("%s: checkpoint %s has no commit: %s", self->record->name, number,
                  failure->message);

    g_free(checkpoint->commit_error);
    checkpoint->commit_error = failure != NULL ? g_strdup(failure->message) : NULL;
    checkpoint->bytes_read = stats.bytes_read;
    return ws_checkpoint_save_commit(self->task->core->catalog, self->record->id, checkpoint,
                                     error);
}

/* Waits for its place, and makes the pending commits up to checkpoint @last. If that one has failed
 * before, it is tried again. */
static Committer *
committer_new(const WsTask *task, WsWorkspace *workspace, gint64 last, GError **error)
{
    WsCatalog *catalog = task->core->catalog;
    g_autoptr(Committer) self = g_new(Committer, 1);
    *self = (Committer){.task = task, .workspace = workspace};
    self->ticket = ws_queue_enter(&workspace->commits, WS_PLACE_YIELDING, task->cancellable, error);
    if (self->ticket == NULL ||
        (self->record = ws_record_load(catalog, workspace->id, error)) == NULL ||
        (self->checkpoints = ws_checkpoint_list(catalog, workspace->id, error)) == NULL)
        return NULL;

    for (guint i = 0; i < self->checkpoints->len; i++) {
        WsCheckpoint *checkpoint = self->checkpoints->pdata[i];
        gboolean is_due = checkpoint->number == last ||
                          (checkpoint->number < last && checkpoint->commit_error == NULL);
        if (is_due && checkpoint->commit == NULL && !commit_checkpoint(self, checkpoint, error))
            return NULL;
    }
    return g_steal_pointer(&self);
}

gboolean
ws_commits_catch_up(const WsTask *task, WsWorkspace *workspace, GError **error)
{
    g_autoptr(Committer) self = committer_new(task, workspace, G_MAXINT64, error);
    return self != NULL;
}

/* One thread serves all requests that come while it works. */
static void
catch_up_in_background(gpointer data)
{
    g_autoptr(WsWorkspace) workspace = data;
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    WsTask task = {workspace->core, NULL, cancellable};
    gint served = 0;
    do {
        served = g_atomic_int_get(&workspace->commit_requests);
        g_autoptr(GError) error = NULL;
        if (!ws_commits_catch_up(&task, workspace, &error) &&
            !g_cancellable_is_cancelled(cancellable) &&
            !g_error_matches(error, WS_ERROR, WS_ERROR_NOT_FOUND))
            g_warning("Workspace %s: %s", workspace->id, error->message);
    } while (!g_atomic_int_compare_and_exchange(&workspace->commit_requests, served, 0));
}

void
ws_commits_catch_up_later(WsWorkspace *workspace)
{
    if (g_atomic_int_add(&workspace->commit_requests, 1) == 0)
        ws_run_on_worker(catch_up_in_background, ws_workspace_ref(workspace));
}

char *
ws_commits_get(const WsTask *task, WsWorkspace *workspace, const WsCheckpoint *checkpoint,
               GError **error)
{
    if (checkpoint->commit != NULL)
        return g_strdup(checkpoint->commit);
    g_autoptr(Committer) self = committer_new(task, workspace, checkpoint->number, error);
    if (self == NULL)
        return NULL;
    const WsCheckpoint *now = ws_checkpoints_get(self->checkpoints, checkpoint->number);
    if (now->commit == NULL)
        return ws_fail_null(error, WS_ERROR_FAILED,
                            "checkpoint %" G_GINT64_FORMAT " could not be committed: %s",
                            now->number, now->commit_error);
    return g_strdup(now->commit);
}

char *
ws_commits_of_layer(const WsTask *task, WsWorkspace *workspace, const char *layer, GError **error)
{
    g_autoptr(Committer) self = committer_new(task, workspace, G_MAXINT64, error);
    if (self == NULL)
        return NULL;
    g_autofree char *name = g_strconcat("layers/", layer, NULL);
    g_autofree char *ref = ws_workspace_ref_name(workspace, name);
    WsCaptureRequest request = {
        .ref = ref, .subject = "now", .time = g_get_real_time() / G_USEC_PER_SEC};
    return capture(self, layer, &request, NULL, error);
}
