#include "workspaced/core/job-copier.h"

#include <signal.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/core/auto-checkpoints.h"
#include "workspaced/core/events.h"
#include "workspaced/core/service-sessions.h"
#include "workspaced/runtime/call.h"

#define RETRY_MS 1000

typedef struct {
    WsWorkspace *workspace;
    WsGuest *guest;
    WsJob *job; /* its size is how far the copy has come */
    WsLease lease;
    WsJob *goal; /* what the agent listed, until the book has caught up with that; or NULL */
    gboolean wants_checkpoint;
} Copier;

/* The entrypoint belongs to the boot: it leaves no trace, and does not keep a workspace awake. */
static gboolean
is_users(const WsJob *job)
{
    return ws_job_number(job->id) != 0;
}

static void
announce_start(WsWorkspace *workspace, const WsJob *job, WsLease lease)
{
    g_autofree char *how = g_strconcat("job ", job->id, NULL);
    gint64 event_id =
        is_users(job) ? ws_events_add(workspace, WS_EVENT_TYPE_COMMAND, job->command, how, 0) : 0;
    ws_job_book_note_start(workspace->jobs, lease, job->pid, event_id);
}

static void
announce_end(const WsJob *job, gpointer workspace)
{
    if (!is_users(job))
        return;
    int status = job->state == WS_JOB_EXITED ? job->ending.status : -1;
    gint64 duration_ms = MAX(job->ended_us - job->started_us, 0) / 1000;
    ws_events_end_command(workspace, job->event_id, status, duration_ms);
    gint64 id =
        ws_events_add(workspace, WS_EVENT_TYPE_JOB, job->id, ws_job_state_name(job->state), 0);
    ws_events_end_command(workspace, id, status, duration_ms);
}

/* The checkpoint is due before a client hears of the end, so that its next request finds it. */
static void
announce_copied_end(const WsJob *job, gpointer data)
{
    const Copier *copier = data;
    announce_end(job, copier->workspace);
    if (copier->wants_checkpoint)
        ws_auto_checkpoint_ask(copier->workspace, WS_CAUSE_EXEC, job->command);
}

static void
forget(WsGuest *guest, const char *id)
{
    ws_call(guest, WS_MESSAGE_JOB_FORGET, g_variant_new("(s)", id), WS_ANSWER_TIMEOUT_MS, NULL,
            NULL);
}

static void
finish(Copier *copier, const WsJob *last)
{
    WsWorkspace *workspace = copier->workspace;
    const WsJob *job = copier->job;
    gboolean has_exited = last->state == WS_JOB_EXITED;
    if (has_exited && job->mark != NULL && (last->ending.timed_out || last->ending.signal != 0))
        ws_service_signal(copier->guest, job->mark, SIGKILL);
    g_autoptr(WsRecord) record = ws_record_load(workspace->core->catalog, workspace->id, NULL);
    copier->wants_checkpoint = has_exited && is_users(job) && record != NULL &&
                               ws_auto_checkpoint_of(record).follows_commands &&
                               !ws_guest_is_lost(copier->guest);
    ws_job_book_end(workspace->jobs, copier->lease, last, announce_copied_end, copier);
}

/* Waits for news and copies it. Gives the job as the agent has it. */
static WsJob *
copy_next(Copier *copier, GError **error)
{
    WsJob *job = copier->job;
    g_autoptr(GVariant) report =
        ws_call_fetch(copier->guest, WS_MESSAGE_JOB_READ, g_variant_new("(st)", job->id, job->size),
                      WS_JOB_REPORT_TYPE, WS_FOREVER, NULL, error);
    g_auto(WsOutput) output = {0};
    g_autoptr(WsJob) seen = report != NULL ? ws_job_report_decode(report, &output, error) : NULL;
    if (seen == NULL)
        return NULL;
    guint64 end = output.offset + output.bytes->len;
    gboolean is_over = seen->state != WS_JOB_RUNNING && end == seen->size;
    if (output.offset < job->size || (end == job->size && !is_over))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the guest has nothing new to say");
    if (!ws_job_book_copy(copier->workspace->jobs, copier->lease, &output, error))
        return NULL;
    job->size = end;
    return g_steal_pointer(&seen);
}

static void
drop_goal(Copier *copier)
{
    if (copier->goal != NULL)
        ws_job_book_catch_up(copier->workspace->jobs);
    g_clear_pointer(&copier->goal, ws_job_free);
}

/* A full disk or too many streams may pass, and meanwhile the agent keeps the output. */
static gboolean
recover(Copier *copier, const GError *error)
{
    drop_goal(copier);
    if (ws_guest_is_lost(copier->guest) || error->code == WS_ERROR_CANCELLED)
        return FALSE;
    if (error->code != WS_ERROR_NOT_FOUND && error->code != WS_ERROR_CORRUPT)
        return ws_pause(RETRY_MS, NULL, NULL);
    finish(copier, &(WsJob){.state = WS_JOB_LOST});
    return FALSE;
}

static gboolean
take_step(Copier *copier)
{
    const WsJob *goal = copier->goal;
    if (goal != NULL && goal->state == WS_JOB_RUNNING && copier->job->size >= goal->size)
        drop_goal(copier);
    g_autoptr(GError) error = NULL;
    g_autoptr(WsJob) seen = copy_next(copier, &error);
    if (seen == NULL)
        return recover(copier, error);
    if (seen->state == WS_JOB_RUNNING || copier->job->size < seen->size)
        return TRUE;
    finish(copier, seen);
    drop_goal(copier);
    forget(copier->guest, copier->job->id);
    return FALSE;
}

static void
copy(gpointer data)
{
    g_autofree Copier *copier = data;
    g_autoptr(WsWorkspace) workspace = copier->workspace;
    g_autoptr(WsJob) job = copier->job;
    while (take_step(copier))
        continue;
    if (is_users(job)) {
        ws_activity_leave(workspace->activity, job->command);
        ws_workspace_leave(workspace);
    }
    ws_guest_unref(copier->guest);
}

static void
start_copier(WsWorkspace *workspace, WsGuest *guest, const WsJob *job, WsLease lease,
             const WsJob *goal)
{
    Copier *copier = g_new(Copier, 1);
    *copier = (Copier){ws_workspace_ref(workspace), ws_guest_ref(guest), ws_job_copy(job), lease,
                       .goal = goal != NULL ? ws_job_copy(goal) : NULL};
    if (goal != NULL)
        ws_job_book_fall_behind(workspace->jobs);
    if (is_users(job)) {
        ws_workspace_enter(workspace);
        ws_activity_enter(workspace->activity, copier->job->command);
    }
    ws_run_on_worker(copy, copier);
}

void
ws_jobs_follow(WsWorkspace *workspace, WsGuest *guest, const WsJob *job, WsLease lease)
{
    announce_start(workspace, job, lease);
    start_copier(workspace, guest, job, lease, NULL);
}

/* A job that the book has never seen, or has seen further on, comes from saved RAM. */
static void
take_up(WsWorkspace *workspace, WsGuest *guest, WsJob *listed)
{
    WsJobBook *book = workspace->jobs;
    g_autoptr(WsJob) known = ws_job_book_find(book, listed->id, NULL);
    gboolean is_same =
        known != NULL && known->started_us == listed->started_us && known->size <= listed->size;
    if (is_same && known->state == WS_JOB_EXITED && listed->state == WS_JOB_EXITED) {
        forget(guest, listed->id);
        return;
    }
    WsLease lease = is_same ? ws_job_book_renew(book, listed->id) : 0;
    if (lease != 0) {
        start_copier(workspace, guest, known, lease, listed);
        return;
    }
    g_autoptr(GError) error = NULL;
    if ((lease = ws_job_book_add(book, listed, &error)) == 0) {
        g_message("Cannot take up job %s: %s", listed->id, error->message);
        return;
    }
    WsJob unread = *listed;
    unread.size = 0;
    announce_start(workspace, listed, lease);
    start_copier(workspace, guest, &unread, lease, listed);
}

typedef struct {
    WsWorkspace *workspace;
    WsGuest *guest;
    WsLease until;
} Reunion;

/* NULL if the connection is lost first. An agent from before there were jobs has none. */
static GVariant *
ask_for_jobs(WsGuest *guest)
{
    GVariant *list =
        ws_call_fetch(guest, WS_MESSAGE_JOB_LIST, NULL, WS_JOB_LIST_TYPE, WS_FOREVER, NULL, NULL);
    if (list != NULL || ws_guest_is_lost(guest))
        return list;
    return g_variant_ref_sink(g_variant_new_array(G_VARIANT_TYPE_VARDICT, NULL, 0));
}

static void
rejoin(gpointer data)
{
    g_autofree Reunion *reunion = data;
    g_autoptr(WsGuest) guest = reunion->guest;
    g_autoptr(GVariant) list = ask_for_jobs(guest);
    for (gsize i = 0; list != NULL && i < MIN(g_variant_n_children(list), WS_MAX_KEPT_JOBS); i++) {
        g_autoptr(GVariant) item = g_variant_get_child_value(list, i);
        g_autoptr(WsJob) job = ws_job_decode(item, NULL);
        if (job != NULL && !g_str_equal(job->id, WS_JOB_SETUP) && !ws_guest_is_lost(guest))
            take_up(reunion->workspace, guest, job);
    }
    if (!ws_guest_is_lost(guest))
        ws_jobs_lose_until(reunion->workspace, reunion->until);
    ws_job_book_catch_up(reunion->workspace->jobs);
    ws_workspace_leave(reunion->workspace);
}

void
ws_jobs_rejoin(WsWorkspace *workspace, WsGuest *guest)
{
    Reunion reunion = {ws_workspace_enter(workspace), ws_guest_ref(guest),
                       ws_job_book_last_lease(workspace->jobs)};
    ws_job_book_fall_behind(workspace->jobs);
    ws_run_on_worker(rejoin, g_memdup2(&reunion, sizeof reunion));
}

void
ws_jobs_lose_until(WsWorkspace *workspace, WsLease until)
{
    ws_job_book_lose(workspace->jobs, until, announce_end, workspace);
}

void
ws_jobs_lose(WsWorkspace *workspace)
{
    ws_jobs_lose_until(workspace, G_MAXUINT64);
}
