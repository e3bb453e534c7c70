#include "workspaced/core/hooks.h"

#include "common/error.h"
#include "common/text.h"
#include "workspaced/core/events.h"
#include "workspaced/core/machine.h"
#include "workspaced/core/network.h"
#include "workspaced/core/services.h"
#include "workspaced/core/trace.h"
#include "workspaced/core/transcript.h"

#define MAX_AT_ONCE 64
#define TAIL_SIZE 2048
#define TAIL_LINES 5

typedef struct {
    const WsSessionSite *site;
    const WsCommand *command;
    guint64 timeout_ms;
    char *title;
    GString *tail;
    GError *error;
} Run;

static void
run_free(gpointer data)
{
    Run *run = data;
    g_free(run->title);
    g_string_free(run->tail, TRUE);
    g_clear_error(&run->error);
    g_free(run);
}

static void
on_output(const char *bytes, gsize size, gpointer data)
{
    Run *run = data;
    ws_text_append_tail(run->tail, bytes, size, TAIL_SIZE);
    ws_progress_output(run->site->task->progress, bytes, size);
}

static void
run_command(gpointer data, gpointer unused)
{
    Run *run = data;
    const WsSessionSite *site = run->site;
    g_auto(WsSessionSpec) spec = {.argv = g_strdupv(run->command->argv),
                                  .timeout_ms = run->timeout_ms};
    g_auto(GStrv) placeholders = site->gate != NULL ? ws_gate_environment(site->gate) : NULL;
    ws_plan_fill_secrets(spec.argv, (const char *const *)placeholders);
    ws_session_spec_complete(&spec, site);
    WsTrace *trace = site->workspace == NULL
                         ? NULL
                         : ws_trace_begin_hook(site->workspace, site->record, site->guest, &spec);
    WsExit ending = {0};
    gboolean has_ended = ws_call_run(site->guest, &spec, -1, on_output, run, &ending,
                                     site->task->cancellable, &run->error);
    ws_trace_end(trace, has_ended ? &ending : NULL);
    if (!has_ended) {
        g_prefix_error(&run->error, "%s did not finish: ", run->title);
    } else if (ending.status != 0) {
        g_autofree char *lines = ws_text_last_lines(run->tail->str, TAIL_LINES);
        ws_error_set(&run->error, WS_ERROR_FAILED, "%s failed with exit status %u%s%s", run->title,
                     ending.status, *lines != '\0' ? ". Its last output:\n" : "", lines);
    }
}

/* All commands of a step run to their end, even if one fails. */
static gboolean
run_step(const WsSessionSite *site, WsHook hook, const GPtrArray *step, guint64 timeout_ms,
         GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(run_free);
    GThreadPool *threads = g_thread_pool_new(run_command, NULL, MAX_AT_ONCE, FALSE, NULL);
    for (guint i = 0; i < step->len; i++) {
        const WsCommand *command = step->pdata[i];
        Run *run = g_new(Run, 1);
        *run = (Run){site, command, timeout_ms, NULL, g_string_new(NULL), NULL};
        run->title = command->label != NULL
                         ? g_strdup_printf("%s \"%s\"", ws_hook_name(hook), command->label)
                         : g_strdup(ws_hook_name(hook));
        ws_progress_step(site->task->progress, "Running %s", run->title);
        g_ptr_array_add(runs, run);
        g_thread_pool_push(threads, run, NULL);
    }
    g_thread_pool_free(threads, FALSE, TRUE);

    for (guint i = 0; i < runs->len; i++) {
        Run *run = runs->pdata[i];
        if (run->error != NULL) {
            g_propagate_error(error, g_steal_pointer(&run->error));
            return FALSE;
        }
    }
    return TRUE;
}

/* The commands that run once, at creation, have the operator's rules for set-up. */
static gboolean
choose_network(WsTurn *turn, WsHook hook, GError **error)
{
    gboolean is_set_up = hook <= WS_HOOK_POST_CREATE;
    if (is_set_up && !g_atomic_int_get(&turn->workspace->is_setting_up)) {
        g_autofree char *rules = g_strjoinv(", ", turn->core->egress.settings->setup);
        ws_progress_step(turn->task->progress,
                         "During set-up, egress.setup applies: %s; no secrets",
                         *rules != '\0' ? rules : "nothing is allowed");
    }
    return ws_network_set_setting_up(turn->workspace, is_set_up, error);
}

gboolean
ws_hooks_run_at(const WsSessionSite *site, WsHook hook, guint64 timeout_ms, GError **error)
{
    const GPtrArray *steps = site->record->plan->hooks[hook];
    for (guint i = 0; i < steps->len; i++) {
        if (!run_step(site, hook, steps->pdata[i], timeout_ms, error))
            return FALSE;
    }
    return TRUE;
}

/* With no turn, as these may never end: a development server, say. */
static void
run_in_background(WsTranscript *transcript, WsHook first)
{
    WsWorkspace *workspace = ws_transcript_workspace(transcript);
    const WsTask *task = ws_transcript_task(transcript);
    g_autoptr(WsGuest) guest = ws_workspace_get_open_guest(workspace);
    g_autoptr(WsRecord) record = ws_record_load(task->core->catalog, workspace->id, NULL);
    WsSessionSite site = {task, record, guest, workspace->gate, workspace};
    g_autoptr(GError) error = NULL;
    for (WsHook hook = first; guest != NULL && record != NULL && hook < WS_HOOK_COUNT; hook++) {
        if (!ws_hooks_run_at(&site, hook, 0, &error))
            break;
    }
    if (error != NULL && !ws_guest_is_lost(guest))
        ws_events_note(workspace, 0, "%s", error->message);
    else if (error != NULL)
        error->code = WS_ERROR_CANCELLED;
    g_atomic_int_add(&workspace->background_hooks, -1);
    ws_transcript_end(transcript, error);
}

static void
start_in_background(gpointer transcript)
{
    run_in_background(transcript, WS_HOOK_POST_START);
}

static void
attach_in_background(gpointer transcript)
{
    run_in_background(transcript, WS_HOOK_POST_ATTACH);
}

static gboolean
run_commands(WsTurn *turn, WsHook hook, guint64 timeout_ms, GError **error)
{
    WsWorkspace *workspace = turn->workspace;
    WsSessionSite site = {turn->task, turn->record, workspace->machine->guest, workspace->gate,
                          workspace};
    if (!choose_network(turn, hook, error))
        return FALSE;
    if (hook == WS_HOOK_POST_START && turn->record->plan->wait_for < hook) {
        g_atomic_int_inc(&workspace->background_hooks);
        ws_run_on_worker(start_in_background, ws_transcript_begin(workspace, NULL));
        return TRUE;
    }
    gboolean has_passed = ws_hooks_run_at(&site, hook, timeout_ms, error);
    /* Such commands often add to the shell's start-up files. */
    ws_environment_forget_probe(workspace);
    return has_passed;
}

static gboolean
run_hook(WsTurn *turn, WsHook hook, guint64 timeout_ms, GError **error)
{
    gboolean is_empty = turn->record->plan->hooks[hook]->len == 0;
    if (!is_empty && !run_commands(turn, hook, timeout_ms, error))
        return FALSE;
    turn->record->lifecycle.next_hook = hook == WS_HOOK_POST_START ? WS_HOOK_COUNT : hook + 1;
    return is_empty || ws_turn_save(turn, error);
}

static gboolean
run_due(WsTurn *turn, WsHook last, guint64 timeout_ms, GError **error)
{
    WsRecord *record = turn->record;
    WsGate *gate = turn->workspace->gate;
    guint64 mark = ws_gate_mark(gate);
    g_autoptr(GError) failure = NULL;
    WsSessionSite site = {turn->task, record, turn->workspace->machine->guest, gate,
                          turn->workspace};
    gboolean are_services_up = ws_services_start(&site, &failure);
    while (are_services_up && record->lifecycle.next_hook <= last &&
           run_hook(turn, record->lifecycle.next_hook, timeout_ms, &failure))
        continue;
    ws_network_set_setting_up(turn->workspace, FALSE, failure == NULL ? &failure : NULL);

    g_auto(GStrv) blocked = ws_gate_blocked_since(gate, mark);
    if (failure == NULL) {
        for (GStrv line = blocked; *line != NULL; line++)
            ws_progress_warn(turn->task->progress, *line);
        g_clear_pointer(&record->failure, g_free);
        return TRUE;
    }
    g_autofree char *lines = g_strjoinv("\n", blocked);
    return ws_turn_note_failure(turn, failure->message, error) &&
           ws_fail(error, WS_ERROR_FAILED,
                   "%s\nThe workspace is kept: look into it with `workspace ssh %s`, then run "
                   "`workspace up` again to retry.%s%s",
                   failure->message, record->name, *lines != '\0' ? "\n" : "", lines);
}

gboolean
ws_hooks_run(WsTurn *turn, WsHook last, guint64 timeout_ms, GError **error)
{
    const WsRecord *record = turn->record;
    if (!ws_hooks_exist(record->plan, record->lifecycle.next_hook, last) &&
        !ws_compose_has_services(record->plan->compose))
        return run_due(turn, last, timeout_ms, error);
    const WsTask *task = turn->task;
    WsTranscript *transcript = ws_transcript_begin(turn->workspace, task);
    GError *failure = NULL;
    turn->task = ws_transcript_task(transcript);
    run_due(turn, last, timeout_ms, &failure);
    turn->task = task;
    return ws_transcript_finish(transcript, failure, error);
}

void
ws_hooks_attach_later(WsWorkspace *workspace, const WsPlan *plan)
{
    if (plan->hooks[WS_HOOK_POST_ATTACH]->len > 0 &&
        g_atomic_int_compare_and_exchange(&workspace->background_hooks, 0, 1))
        ws_run_on_worker(attach_in_background, ws_transcript_begin(workspace, NULL));
}

gboolean
ws_hooks_exist(const WsPlan *plan, WsHook first, WsHook last)
{
    for (WsHook hook = first; hook <= last; hook++) {
        if (plan->hooks[hook]->len > 0)
            return TRUE;
    }
    return FALSE;
}
