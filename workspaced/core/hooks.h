/* Running a workspace's lifecycle commands. */
#pragma once
#include "workspaced/core/environment.h"
#include "workspaced/core/turn.h"

/* Starts the services, then runs those that are due, up to and including @last. If one fails, so
 * does the workspace, and that hook stays due. Their output goes to the task's progress, and to the
 * job "setup".
 * @timeout_ms is for each command, and 0 for none. A postStartCommand that the plan does not wait
 * for is only started. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_hooks_run(WsTurn *turn, WsHook last, guint64 timeout_ms, GError **error);

/* Only runs the commands of @hook. @timeout_ms is for each, and 0 for none. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_hooks_run_at(const WsSessionSite *site, WsHook hook, guint64 timeout_ms,
                         GError **error);

/* Runs postAttachCommand in the background, unless it is running already. */
void ws_hooks_attach_later(WsWorkspace *workspace, const WsPlan *plan);

/* Whether the plan has any command from @first to @last. */
gboolean ws_hooks_exist(const WsPlan *plan, WsHook first, WsHook last);
