#include "workspaced/core/transcript.h"

#include "common/error.h"

struct WsTranscript {
    WsWorkspace *workspace;
    WsLease lease;
    const WsProgress *outer;
    WsProgress progress;
    WsTask task;
    gboolean is_nested; /* the task is a transcript's already */
    gint last_step;     /* atomic: the hash of its text */
};

static void
write_line(const WsTranscript *transcript, const char *prefix, const char *text)
{
    g_autofree char *line = g_strconcat(prefix, text, "\n", NULL);
    ws_job_book_append(transcript->workspace->jobs, transcript->lease, WS_LANE_STDERR, line, NULL);
}

/* A step that counts bytes is reported again and again. */
static gboolean
is_repeated(WsTranscript *transcript, const WsProgressEvent *step)
{
    gint hash = (gint)g_str_hash(step->text);
    return g_atomic_int_exchange(&transcript->last_step, hash) == hash &&
           (step->done > 0 || step->total > 0);
}

static void
report(const WsProgressEvent *event, gpointer data)
{
    WsTranscript *transcript = data;
    if (event->kind == WS_PROGRESS_OUTPUT)
        ws_job_book_append(transcript->workspace->jobs, transcript->lease, WS_LANE_STDOUT,
                           event->text, NULL);
    else if (event->kind == WS_PROGRESS_WARNING)
        write_line(transcript, "warning: ", event->text);
    else if (!is_repeated(transcript, event))
        write_line(transcript, "", event->text);
    ws_progress_report(transcript->outer, event);
}

WsTranscript *
ws_transcript_begin(WsWorkspace *workspace, const WsTask *task)
{
    WsTranscript *transcript = g_new0(WsTranscript, 1);
    g_autoptr(GError) error = NULL;
    transcript->workspace = ws_workspace_ref(workspace);
    transcript->lease = ws_job_book_share_set_up(workspace->jobs, &error);
    if (transcript->lease == 0)
        g_message("Cannot keep the output of a set-up: %s", error->message);
    transcript->task = task != NULL ? *task : (WsTask){.core = workspace->core};
    transcript->outer = transcript->task.progress;
    transcript->progress = (WsProgress){report, transcript};
    transcript->is_nested = transcript->outer != NULL && transcript->outer->report == report;
    if (!transcript->is_nested)
        transcript->task.progress = &transcript->progress;
    return transcript;
}

const WsTask *
ws_transcript_task(const WsTranscript *transcript)
{
    return &transcript->task;
}

WsWorkspace *
ws_transcript_workspace(const WsTranscript *transcript)
{
    return transcript->workspace;
}

void
ws_transcript_end(WsTranscript *transcript, const GError *failure)
{
    if (failure != NULL && !transcript->is_nested)
        write_line(transcript, "error: ", failure->message);
    gboolean is_cut_short =
        g_error_matches(failure, WS_ERROR, WS_ERROR_CANCELLED) ||
        (failure != NULL && g_cancellable_is_cancelled(transcript->task.cancellable));
    WsJob last = {.state = is_cut_short ? WS_JOB_LOST : WS_JOB_EXITED,
                  .ending.status = failure != NULL};
    ws_job_book_end(transcript->workspace->jobs, transcript->lease, &last, NULL, NULL);
    ws_workspace_unref(transcript->workspace);
    g_free(transcript);
}

gboolean
ws_transcript_finish(WsTranscript *transcript, GError *failure, GError **error)
{
    ws_transcript_end(transcript, failure);
    if (failure != NULL)
        g_propagate_error(error, failure);
    return failure == NULL;
}
