#include "workspaced/core/live-session.h"

#include <signal.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/core/operations.h"

struct WsLiveSession {
    char *name;
    GCancellable *cancellable;
    WsSessionSpec spec;
    WsAdmission admission;
    guint64 mark; /* the gate's, when it started */
    WsCall *call;
    gboolean has_ending;
    WsExit ending;
};

WsLiveSession *
ws_live_session_open(const WsTask *task, const char *name, WsSessionSpec *spec, GError **error)
{
    g_autoptr(WsLiveSession) session = g_new0(WsLiveSession, 1);
    session->name = g_strdup(name);
    g_set_object(&session->cancellable, task->cancellable);
    session->spec = *spec;
    *spec = (WsSessionSpec){0};
    if (!ws_admit_session(task, name, &session->spec, &session->admission, error))
        return NULL;
    session->mark = ws_gate_mark(session->admission.gate);
    session->call = ws_call_start(session->admission.guest, &session->spec, TRUE, error);
    return session->call != NULL ? g_steal_pointer(&session) : NULL;
}

gboolean
ws_live_session_step(WsLiveSession *session, WsCallStep *step, gint64 deadline_us, GError **error)
{
    g_autoptr(GError) failure = NULL;
    gboolean is_well =
        ws_call_step(session->call, step, deadline_us, session->cancellable, &failure);
    if (step->is_over)
        ws_live_session_settle(session, step->ending);
    /* A stop ends the processes before it ends the VM. */
    gboolean is_stopped = step->is_over && session->spec.kind != WS_SESSION_PROGRAM &&
                          step->ending.signal != 0 &&
                          ws_guest_farewell(session->admission.guest) != NULL;
    if (is_stopped || g_error_matches(failure, WS_ERROR, WS_ERROR_UNAVAILABLE))
        g_propagate_error(error, ws_admission_explain_loss(&session->admission, session->name));
    else if (!is_well)
        g_propagate_error(error, g_steal_pointer(&failure));
    return is_well && !is_stopped;
}

void
ws_live_session_settle(WsLiveSession *session, WsExit ending)
{
    session->has_ending = TRUE;
    session->ending = ending;
}

void
ws_live_session_end(WsLiveSession *session, guint grace_ms)
{
    if (session->has_ending)
        return;
    ws_call_signal(session->call, SIGHUP);
    gint64 deadline_us = ws_deadline_in(grace_ms);
    g_autoptr(GByteArray) dropped = g_byte_array_new();
    WsCallStep step = {.output = dropped, .errors = dropped};
    while (!step.is_over && g_get_monotonic_time() < deadline_us &&
           ws_call_step(session->call, &step, deadline_us, NULL, NULL))
        g_byte_array_set_size(dropped, 0);
    if (step.is_over)
        ws_live_session_settle(session, step.ending);
    else
        ws_call_signal(session->call, SIGKILL);
}

GStrv
ws_live_session_blocked(const WsLiveSession *session)
{
    return ws_gate_blocked_since(session->admission.gate, session->mark);
}

void
ws_live_session_free(WsLiveSession *session)
{
    g_clear_pointer(&session->call, ws_call_free);
    ws_admission_release(&session->admission, &session->spec,
                         session->has_ending ? &session->ending : NULL);
    ws_admission_clear(&session->admission);
    ws_session_spec_clear(&session->spec);
    g_clear_object(&session->cancellable);
    g_free(session->name);
    g_free(session);
}
