/* The operations on jobs. An @id may be WS_JOB_LATEST. Each gives a copy of the job. */
#pragma once
#include "workspaced/core/environment.h"
#include "workspaced/runtime/call.h"

/* Starts @spec as a job of the workspace, which it wakes as a session does. A program that cannot
 * be started is a failure, and leaves no job. */
WsJob *ws_job_start(const WsTask *task, const char *name, WsSessionSpec *spec, GError **error);

/* Starts the completed @spec as the job "entrypoint" of the site's workspace. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_start_entrypoint(const WsSessionSite *site, const WsSessionSpec *spec,
                                 GError **error);

/* The next three wake nothing, and wait for no operation. */
GPtrArray *ws_job_list(const WsTask *task, const char *name, GError **error);
WsJob *ws_job_find(const WsTask *task, const char *name, const char *id, GError **error);

typedef struct {
    guint64 offset;
    gboolean is_tail; /* @offset is a count of lines from the end */
    guint wait_ms;    /* for more output, or for the end */
} WsJobReading;

/* *@out_dropped is the count of bytes that were asked for and are no longer kept. The caller clears
 * @out_output even after a failure. */
WsJob *ws_job_read(const WsTask *task, const char *name, const char *id,
                   const WsJobReading *reading, WsOutput *out_output, guint64 *out_dropped,
                   GError **error);

/* If the job is running, the rest wake a suspended workspace. They never boot a stopped one. */

/* @timeout_ms is 0 for none. */
WsJob *ws_job_wait(const WsTask *task, const char *name, const char *id, guint64 timeout_ms,
                   GError **error);

/* Sends @signal to all its processes. With 0 it ends them, and waits for that. */
WsJob *ws_job_kill(const WsTask *task, const char *name, const char *id, int signal,
                   GError **error);

typedef struct {
    const guint8 *bytes;
    gsize size; /* up to WS_JOB_MAX_INPUT */
    gboolean is_last;
    guint16 columns; /* of its terminal; 0 to leave that */
    guint16 rows;
} WsJobInput;

/* Waits until the job's stdin has taken it. Input for a job that has ended is dropped. */
WsJob *ws_job_write(const WsTask *task, const char *name, const char *id, const WsJobInput *input,
                    GError **error);

/* The rest is for job-follower.h. The caller owns what a tether has, even after a failure. */
typedef struct {
    WsWorkspace *workspace;
    WsGuest *guest;    /* NULL if the job does not run */
    guint64 gate_mark; /* see ws_gate_mark() */
    WsCall *hold;      /* at the job's size; may be NULL */
} WsJobTether;

/* As ws_job_start(). @memo and @out_tether may be NULL. */
WsJob *ws_job_launch(const WsTask *task, const char *name, WsSessionSpec *spec, GVariant *memo,
                     WsJobTether *out_tether, GError **error);

/* For a job that has been started. */
WsJob *ws_job_tether(const WsTask *task, const char *name, const char *id, WsJobTether *out_tether,
                     GError **error);

/* See WS_MESSAGE_JOB_HOLD. It does not wait for the guest; NULL if that cannot be reached. */
WsCall *ws_job_hold(WsGuest *guest, const char *id, guint64 offset);
