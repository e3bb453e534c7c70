#include "workspaced/core/trace.h"

#include "workspaced/core/auto-checkpoints.h"
#include "workspaced/core/events.h"

struct WsTrace {
    WsWorkspace *workspace;
    WsGuest *guest; /* NULL if no checkpoint is to follow */
    WsCause cause;
    char *command;
    gint64 event_id;
    gint64 start_us;
    int status;
    gint64 duration_ms;
};

static WsTrace *
begin(WsWorkspace *workspace, WsCause cause, char *command, const char *how)
{
    WsTrace *trace = g_new(WsTrace, 1);
    *trace = (WsTrace){ws_workspace_ref(workspace), NULL, cause, command,
                       .start_us = g_get_monotonic_time()};
    trace->event_id = ws_events_add(workspace, WS_EVENT_TYPE_COMMAND, command, how, 0);
    return trace;
}

static WsTrace *
begin_on(WsWorkspace *workspace, WsGuest *guest, gboolean wants_checkpoint, WsCause cause,
         char *command)
{
    if (guest == NULL)
        return begin(workspace, cause, command, "run");
    WsTrace *trace = begin(workspace, cause, command, ws_cause_name(cause));
    trace->guest = wants_checkpoint ? ws_guest_ref(guest) : NULL;
    ws_activity_enter(workspace->activity, command);
    return trace;
}

WsTrace *
ws_trace_begin(WsWorkspace *workspace, const WsRecord *record, WsGuest *guest,
               const WsSessionSpec *spec)
{
    gboolean is_wanted = ws_auto_checkpoint_of(record).follows_commands;
    const char *first = spec->argv[0];
    if (spec->is_job)
        return NULL;
    switch (spec->kind) {
    case WS_SESSION_PROGRAM:
        return begin_on(workspace, guest, is_wanted, WS_CAUSE_EXEC,
                        ws_command_line_of((const char *const *)spec->argv));
    case WS_SESSION_SHELL:
        return begin_on(workspace, guest, is_wanted, WS_CAUSE_SSH,
                        ws_command_line_tidy(first != NULL ? first : "(a login shell)"));
    case WS_SESSION_SFTP:
        return begin_on(workspace, guest, is_wanted, WS_CAUSE_SSH, g_strdup("(SFTP)"));
    case WS_SESSION_UNPACK:
        return begin_on(workspace, guest, is_wanted, WS_CAUSE_COPY,
                        ws_command_line_of((const char *[]){spec->argv[1], "to", first, NULL}));
    case WS_SESSION_CHANGE_FILES:
        return begin_on(workspace, guest, is_wanted, WS_CAUSE_COPY,
                        ws_command_line_of((const char *const *)spec->argv));
    default:
        return NULL;
    }
}

/* Until the workspace is set up, the checkpoint that follows is "created". */
WsTrace *
ws_trace_begin_hook(WsWorkspace *workspace, const WsRecord *record, WsGuest *guest,
                    const WsSessionSpec *spec)
{
    return begin_on(workspace, guest,
                    record->lifecycle.is_set_up && ws_auto_checkpoint_of(record).follows_commands,
                    WS_CAUSE_HOOK, ws_command_line_of((const char *const *)spec->argv));
}

static void
finish(gpointer data)
{
    g_autofree WsTrace *trace = data;
    ws_events_end_command(trace->workspace, trace->event_id, trace->status, trace->duration_ms);
    g_clear_pointer(&trace->guest, ws_guest_unref);
    ws_workspace_unref(trace->workspace);
    g_free(trace->command);
}

void
ws_trace_end(WsTrace *trace, const WsExit *ending)
{
    if (trace == NULL)
        return;
    ws_activity_leave(trace->workspace->activity, trace->command);
    if (trace->guest != NULL && !ws_guest_is_lost(trace->guest))
        ws_auto_checkpoint_ask(trace->workspace, trace->cause, trace->command);
    trace->status = ending != NULL ? ending->status : -1;
    trace->duration_ms = (g_get_monotonic_time() - trace->start_us) / 1000;
    ws_run_on_worker(finish, trace);
}
