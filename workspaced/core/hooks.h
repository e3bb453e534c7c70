/* Running a workspace's lifecycle commands. */
#pragma once
#include "workspaced/core/turn.h"

/* Runs those that are due, up to and including @last. If one fails, so does the workspace, and that
 * hook stays due. Their output goes to the task's progress. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_hooks_run(WsTurn *turn, WsHook last, GError **error);

/* Where commands run. */
typedef struct {
    const WsTask *task;
    const WsRecord *record;
    WsGuest *guest;
    WsGate *gate;           /* may be NULL */
    WsWorkspace *workspace; /* NULL for a throwaway fork */
    guint64 timeout_ms;
} WsHookSite;

/* Only runs the commands of @hook. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_hooks_run_at(const WsHookSite *site, WsHook hook, GError **error);

/* Whether the plan has any command that runs in the workspace. */
gboolean ws_hooks_exist(const WsPlan *plan);
