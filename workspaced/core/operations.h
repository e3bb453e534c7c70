/* The operations on a workspace's life. */
#pragma once
#include "workspaced/build/grants.h"
#include "workspaced/core/trace.h"
#include "workspaced/core/trial.h"
#include "workspaced/core/turn.h"

typedef struct {
    const WsOrder *order;
    int source_fd;            /* the source as from ws_tar_pack(), or -1 */
    gboolean pull;            /* ask the registry even if the image is in the store */
    const GArray *parcel_fds; /* as in parcels.h */
    const WsImageGrants *grants;
    const char *id; /* NULL to have one chosen */
} WsCreation;

/* A failure leaves nothing behind, unless it is that of a lifecycle command. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_create(const WsTask *task, const char *name, const WsCreation *creation,
                   GError **error);

/* For a workspace that exists: checks that @order agrees with it, starts it, and runs the lifecycle
 * commands that are due. If one had failed, they are taken from @order's config. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_up(const WsTask *task, const char *name, const WsOrder *order, GError **error);

/* Doing either twice is no failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_start(const WsTask *task, const char *name, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_stop(const WsTask *task, const char *name, GError **error);

/* But for those that are suspended. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_stop_all(const WsTask *task, GError **error);

/* With those. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_stop_owned(const WsTask *task, const char *owner, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_delete(const WsTask *task, const char *name, GError **error);

/* These wait only for the adoption of a VM, never for an operation. */
WsRecord *ws_status(const WsTask *task, const char *name, GError **error);
GPtrArray *ws_list(const WsTask *task, GError **error);

/* Changes the settings that @changes states. A ttl among them counts from now. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_update(const WsTask *task, const char *name, const WsOrder *changes, GError **error);

/* What a session runs on. The caller owns each. */
typedef struct {
    WsGuest *guest;
    WsGate *gate;
    WsTrace *trace; /* may be NULL */
    WsTrial *trial; /* NULL unless it runs in a throwaway fork */
    WsVisit *visit; /* NULL if it does */
} WsAdmission;

/* Wakes the workspace if it is stopped or suspended, and completes @spec. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_admit_session(const WsTask *task, const char *name, WsSessionSpec *spec,
                          WsAdmission *out_admission, GError **error);

/* Once the session is over: leaves its trace, and lets the workspace be idle. @ending is NULL if it
 * is not known. None of these three blocks. */
void ws_admission_release(WsAdmission *admission, const WsSessionSpec *spec, const WsExit *ending);

/* After that: drops the guest and the gate. */
void ws_admission_clear(WsAdmission *admission);

/* The error for a session whose VM has ended under it. @name is the workspace's. */
GError *ws_admission_explain_loss(const WsAdmission *admission, const char *name);

/* Within a turn: resumes a suspended workspace, or boots a stopped one and runs postStartCommand.
 * That may take any time, so the turn yields from then on; its failure is only a warning. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_wake(WsTurn *turn, GError **error);

/* Within a turn: shuts the machine down, if there is one. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_halt(WsTurn *turn, GError **error);
