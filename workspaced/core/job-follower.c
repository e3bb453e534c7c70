#include "workspaced/core/job-follower.h"

#include "common/error.h"

struct WsFollower {
    WsJobTether tether;
    WsJob *job;
    guint64 offset;
    guint64 held_offset;

    GCancellable *interruption; /* by the task's cancellable, or by the loss of the guest */
    GCancellable *cancellable;
    gulong chain;
    gulong watch; /* the main loop's */
};

static void
on_guest_lost(gpointer data)
{
    const WsFollower *self = data;
    g_cancellable_cancel(self->interruption);
}

static void
watch_guest(gpointer data)
{
    WsFollower *self = data;
    if (self->tether.guest != NULL)
        self->watch = ws_guest_watch(self->tether.guest, on_guest_lost, self);
    if (self->watch == 0)
        on_guest_lost(self);
}

static void
unwatch_guest(gpointer data)
{
    const WsFollower *self = data;
    ws_guest_unwatch(self->tether.guest, self->watch);
}

/* Takes @self, which has no job after a failure. */
static WsFollower *
begin(WsFollower *self, const WsTask *task)
{
    if (self->job == NULL) {
        ws_follower_free(self);
        return NULL;
    }
    self->held_offset = self->offset = self->job->size;
    self->interruption = g_cancellable_new();
    self->cancellable = g_object_ref(task->cancellable);
    self->chain = ws_chain_cancellation(self->cancellable, self->interruption);
    ws_call_on_main(watch_guest, self);
    return self;
}

WsFollower *
ws_follower_start(const WsTask *task, const char *name, WsSessionSpec *spec, GVariant *memo,
                  GError **error)
{
    WsFollower *self = g_new0(WsFollower, 1);
    self->job = ws_job_launch(task, name, spec, memo, &self->tether, error);
    return begin(self, task);
}

WsFollower *
ws_follower_join(const WsTask *task, const char *name, const char *id, GError **error)
{
    WsFollower *self = g_new0(WsFollower, 1);
    self->job = ws_job_tether(task, name, id, &self->tether, error);
    return begin(self, task);
}

void
ws_follower_free(WsFollower *follower)
{
    if (follower->watch != 0)
        ws_call_on_main(unwatch_guest, follower);
    g_cancellable_disconnect(follower->cancellable, follower->chain);
    g_clear_object(&follower->cancellable);
    g_clear_object(&follower->interruption);
    g_clear_pointer(&follower->tether.hold, ws_call_free);
    g_clear_pointer(&follower->tether.guest, ws_guest_unref);
    g_clear_pointer(&follower->tether.workspace, ws_workspace_unref);
    g_clear_pointer(&follower->job, ws_job_free);
    g_free(follower);
}

const WsJob *
ws_follower_job(const WsFollower *follower)
{
    return follower->job;
}

gboolean
ws_follower_is_over(const WsFollower *follower)
{
    return follower->job->state == WS_JOB_EXITED && follower->offset == follower->job->size;
}

/* The new hold reaches the agent before the old one ends. */
static void
move_hold(WsFollower *self)
{
    if (self->tether.hold == NULL || self->offset - self->held_offset < WS_JOB_LEAD / 4)
        return;
    WsCall *old = self->tether.hold;
    self->tether.hold = ws_job_hold(self->tether.guest, self->job->id, self->offset);
    self->held_offset = self->offset;
    ws_call_free(old);
}

static gboolean
fail_as_cut_off(const WsFollower *self, GError **error)
{
    const char *farewell =
        self->tether.guest != NULL ? ws_guest_farewell(self->tether.guest) : NULL;
    return ws_fail(error, WS_ERROR_UNAVAILABLE, "%s",
                   farewell != NULL ? farewell : "the workspace's VM has ended");
}

gboolean
ws_follower_next(WsFollower *follower, gint64 deadline_us, WsOutput *out_output,
                 guint64 *out_dropped, GError **error)
{
    WsJobBook *book = follower->tether.workspace->jobs;
    const char *id = follower->job->id;
    move_hold(follower);
    ws_job_book_await(book, id, &follower->offset, deadline_us, follower->interruption, NULL);
    if (g_cancellable_is_cancelled(follower->cancellable))
        return ws_fail(error, WS_ERROR_CANCELLED, "it was cancelled");
    gboolean is_cut_off = g_cancellable_is_cancelled(follower->interruption);
    WsJob *job =
        ws_job_book_read(book, id, follower->offset, out_output, is_cut_off ? NULL : error);
    if (job == NULL)
        return is_cut_off && fail_as_cut_off(follower, error);
    ws_job_free(follower->job);
    follower->job = job;
    *out_dropped = out_output->offset - follower->offset;
    follower->offset = out_output->offset + out_output->bytes->len;
    return out_output->bytes->len > 0 || job->state == WS_JOB_EXITED ||
           (job->state == WS_JOB_RUNNING && !is_cut_off) || fail_as_cut_off(follower, error);
}

GStrv
ws_follower_blocked(const WsFollower *follower)
{
    return ws_gate_blocked_since(follower->tether.workspace->gate, follower->tether.gate_mark);
}
