/* What the daemon holds in memory for a workspace. All that lasts is in its record. */
#pragma once
#include "workspaced/core/activity.h"
#include "workspaced/core/core.h"
#include "workspaced/core/job-book.h"
#include "workspaced/core/records.h"

typedef struct {
    WsCore *core;
    char *id;
    WsQueue turns;        /* for whatever changes the record or the machine: see turn.h */
    WsQueue commits;      /* for whatever reads layers into the store: see commits.h */
    WsQueue rebuilds;     /* their builders need no turn, and may pass the capacity and the quota */
    gint commit_requests; /* atomic: how often the background has been asked for commits */

    gboolean has_refs; /* these two belong to the committer: see refs.h */
    gint64 edition_of_refs;
    WsActivity *activity;
    WsJobBook *jobs;
    WsMonitor trials_lock;
    GQueue trials; /* see trial.h */

    WsGate *gate;
    GMutex policy_lock;    /* from loading a policy until the gate has it: see network.h */
    gint is_setting_up;    /* atomic */
    gint background_hooks; /* atomic: how many runs of lifecycle commands go on with no turn */

    /* These belong to the holder of the turn. */
    WsMachine *machine;
    GSource *timer; /* of the automatic checkpoints */
    GSource *idle_timer;
    gboolean needs_recovery; /* an earlier daemon may have left a VM */

    WsGuest *open_guest; /* under the core's lock: set while sessions may start */
    GStrv probed;        /* likewise: what userEnvProbe found, or NULL */
    guint probe_age;     /* likewise: how often that has been forgotten */
    guint users;         /* likewise: see ws_workspace_enter() */
    gint64 last_use_us;  /* likewise: the monotonic time at which the last of them left */
} WsWorkspace;

/* Registers a workspace, and gives a reference to it. */
WsWorkspace *ws_workspace_add(WsCore *core, const char *id);
void ws_workspace_forget(WsWorkspace *workspace);

/* @out_record may be NULL. It is a copy, which a holder of the turn may soon outdate. */
WsWorkspace *ws_workspace_find(WsCore *core, const char *name, WsRecord **out_record,
                               GError **error);

WsWorkspace *ws_workspace_ref(WsWorkspace *workspace);
void ws_workspace_unref(WsWorkspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsWorkspace, ws_workspace_unref)

/* Lets sessions start on @guest, or on none if it is NULL. */
void ws_workspace_set_open_guest(WsWorkspace *workspace, WsGuest *guest);

/* A reference to that guest; NULL if there is none, or it has been lost. */
WsGuest *ws_workspace_get_open_guest(WsWorkspace *workspace);

/* Between these two a client or a job uses the workspace, so that it is not idle. They do not
 * block. Entering gives a reference, which leaving takes. */
WsWorkspace *ws_workspace_enter(WsWorkspace *workspace);
void ws_workspace_leave(WsWorkspace *workspace);
typedef WsWorkspace WsVisit;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsVisit, ws_workspace_leave)

/* The monotonic time at which it was last used so: the present, if it is. */
gint64 ws_workspace_last_use(WsWorkspace *workspace);
