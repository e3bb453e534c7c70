#include "workspaced/history/bisect.h"

#include "common/error.h"
#include "common/text.h"
#include "workspaced/core/environment.h"
#include "workspaced/core/machine.h"
#include "workspaced/core/trial.h"

#define STATUS_SKIP 125
#define TAIL_LINES 5

typedef struct {
    WsView *view;
    const WsSessionSpec *command;
    GPtrArray *line; /* from the good checkpoint to the bad one */
    GString *said;   /* the end of the last try's output */
    WsBisection *result;
} Search;

static void
search_clear(Search *search)
{
    g_clear_pointer(&search->line, g_ptr_array_unref);
    g_string_free(search->said, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

void
ws_bisection_clear(WsBisection *bisection)
{
    g_clear_pointer(&bisection->tries, g_array_unref);
    g_clear_pointer(&bisection->untested, g_array_unref);
}

static GPtrArray *
find_line(WsView *view, const WsBisectRequest *request, GError **error)
{
    const WsCheckpoint *good = ws_view_resolve_start(
        view, request->good, (const char *[]){WS_TAG_CREATED, WS_TAG_BASE, NULL}, error);
    const WsCheckpoint *bad =
        good == NULL ? NULL : ws_view_resolve_end(view, request->bad, "Before a bisect", error);
    if (bad == NULL)
        return NULL;
    g_autoptr(GPtrArray) line = ws_checkpoints_ancestry(view->checkpoints, bad->number);
    guint index = 0;
    if (good->number == bad->number ||
        !g_ptr_array_find(line, ws_checkpoints_get(line, good->number), &index))
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "the bad checkpoint (%" G_GINT64_FORMAT
                            ") must descend from the good one (%" G_GINT64_FORMAT ")",
                            bad->number, good->number);
    return g_ptr_array_remove_range(g_steal_pointer(&line), 0, index);
}

static gboolean
run_at(Search *search, WsCheckpoint *checkpoint, WsExit *out_ending, GError **error)
{
    WsView *view = search->view;
    const WsSessionSpec *command = search->command;
    WsTrialSpec where = {ws_view_layer(view, checkpoint, error), checkpoint->lifecycle.is_set_up,
                         FALSE, command->timeout_ms, FALSE};
    g_autoptr(WsRecord) record =
        where.layer == NULL ? NULL : ws_view_record_at(view, checkpoint, error);
    g_autoptr(WsTrial) trial =
        record == NULL ? NULL : ws_trial_start(view->task, view->workspace, record, &where, error);
    if (trial == NULL)
        return FALSE;
    g_auto(WsSessionSpec) spec = {.argv = g_strdupv(command->argv),
                                  .env = g_strdupv(command->env),
                                  .user = g_strdup(command->user),
                                  .folder = g_strdup(command->folder),
                                  .timeout_ms = command->timeout_ms};
    ws_session_spec_complete(
        &spec, &(WsSessionSite){view->task, record, ws_trial_guest(trial), NULL, NULL});
    return ws_call_run(ws_trial_guest(trial), &spec, -1, ws_call_keep_tail,
                       g_string_truncate(search->said, 0), out_ending, view->task->cancellable,
                       error);
}

/* Gives the exit status, or -1. */
static int
try_at(Search *search, guint index, GError **error)
{
    WsCheckpoint *checkpoint = search->line->pdata[index];
    WsExit ending = {0};
    if (!run_at(search, checkpoint, &ending, error)) {
        g_prefix_error(error, "at checkpoint %" G_GINT64_FORMAT ": ", checkpoint->number);
        return -1;
    }
    WsBisectTry try = {checkpoint->number, ending.status};
    g_array_append_val(search->result->tries, try);
    ws_progress_step(search->view->task->progress,
                     "Checkpoint %" G_GINT64_FORMAT " is %s (exit status %d)", try.checkpoint,
                     try.status == 0             ? "good"
                     : try.status == STATUS_SKIP ? "skipped"
                                                 : "bad",
                     try.status);
    return try.status;
}

static gboolean
check_end(Search *search, gboolean is_good, GError **error)
{
    guint index = is_good ? 0 : search->line->len - 1;
    int status = try_at(search, index, error);
    if (status < 0 || (status != STATUS_SKIP && (status == 0) == is_good))
        return status >= 0;
    g_autofree char *lines = ws_text_last_lines(search->said->str, TAIL_LINES);
    return ws_fail(error, WS_ERROR_CONFLICT,
                   "the command must %s at the %s checkpoint, but at %" G_GINT64_FORMAT
                   " it exits with %d; mend the command, or give another %s%s%s",
                   is_good ? "pass" : "fail", is_good ? "good" : "bad",
                   ((const WsCheckpoint *)search->line->pdata[index])->number, status,
                   is_good ? "--good" : "--bad", *lines != '\0' ? ". Its last output:\n" : "",
                   lines);
}

/* The one nearest to the middle that has not been skipped, or 0. */
static guint
choose(guint good, guint bad, const gboolean *is_skipped)
{
    int middle = (int)(good + bad) / 2;
    guint best = 0;
    for (guint i = good + 1; i < bad; i++) {
        if (!is_skipped[i] && (best == 0 || ABS((int)i - middle) < ABS((int)best - middle)))
            best = i;
    }
    return best;
}

static gboolean
narrow(Search *search, GError **error)
{
    const GPtrArray *line = search->line;
    g_autofree gboolean *is_skipped = g_new0(gboolean, line->len);
    guint good = 0;
    guint bad = line->len - 1;
    for (guint next; (next = choose(good, bad, is_skipped)) != 0;) {
        int status = try_at(search, next, error);
        if (status < 0)
            return FALSE;
        is_skipped[next] = status == STATUS_SKIP;
        if (!is_skipped[next])
            *(status == 0 ? &good : &bad) = next;
    }
    search->result->first_bad = line->pdata[bad];
    search->result->last_good = ((const WsCheckpoint *)line->pdata[good])->number;
    for (guint i = good + 1; i < bad; i++)
        g_array_append_val(search->result->untested, ((WsCheckpoint *)line->pdata[i])->number);
    return TRUE;
}

gboolean
ws_history_bisect(WsView *view, const WsBisectRequest *request, WsBisection *out_bisection,
                  GError **error)
{
    out_bisection->tries = g_array_new(FALSE, FALSE, sizeof(WsBisectTry));
    out_bisection->untested = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_auto(Search) search = {view, request->command, find_line(view, request, error),
                             g_string_new(NULL), out_bisection};
    return search.line != NULL && check_end(&search, FALSE, error) &&
           check_end(&search, TRUE, error) && narrow(&search, error);
}
