/* A session that a worker attends itself, from waking the workspace to the trace that it leaves. */
#pragma once
#include "workspaced/core/core.h"
#include "workspaced/runtime/call.h"

typedef struct WsLiveSession WsLiveSession;

/* Takes the fields of @spec. Of @task it keeps only the cancellable. */
WsLiveSession *ws_live_session_open(const WsTask *task, const char *name, WsSessionSpec *spec,
                                    GError **error);

/* As ws_call_step(), and says why if the VM has ended. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_live_session_step(WsLiveSession *session, WsCallStep *step, gint64 deadline_us,
                              GError **error);

/* For a caller that knows how it ends before its process has, and will not wait for that. */
void ws_live_session_settle(WsLiveSession *session, WsExit ending);

/* Unless it is over, it gets SIGHUP, and SIGKILL if it still runs after @grace_ms. */
void ws_live_session_end(WsLiveSession *session, guint grace_ms);

/* A line for each of the last few connections that were denied since it started. */
GStrv ws_live_session_blocked(const WsLiveSession *session);

/* If it still runs, it gets SIGHUP. */
void ws_live_session_free(WsLiveSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsLiveSession, ws_live_session_free)
