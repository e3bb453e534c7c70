/* A throwaway fork: a machine on a layer of its own, with no record and no history. If the daemon
 * dies, the next one sweeps both away. */
#pragma once
#include "workspaced/core/workspace.h"

typedef struct {
    const char *layer; /* sealed; the caller keeps it pinned until this has started */
    gboolean is_set_up;
    gboolean has_network; /* the workspace's rules and secrets; else none at all */
    guint64 timeout_ms;   /* for each postStartCommand; 0 for none */
    gboolean resumes;     /* the memory that was saved with @layer, if there is any */
} WsTrialSpec;

typedef struct WsTrial WsTrial;

/* Resumes it; or boots it, and runs postStartCommand, whose failure is only a warning. */
WsTrial *ws_trial_start(const WsTask *task, WsWorkspace *workspace, const WsRecord *record,
                        const WsTrialSpec *spec, GError **error);
void ws_trial_free(WsTrial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsTrial, ws_trial_free)

WsGuest *ws_trial_guest(const WsTrial *trial);

/* Cancels the task of each trial of @workspace, cuts it off, and waits until it has been freed. */
void ws_trials_end(WsWorkspace *workspace);
