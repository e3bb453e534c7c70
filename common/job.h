/* A job: a command that no client holds. This is what the agent and the daemon both know of one. */
#pragma once
#include "common/ring.h"

/* The two jobs that have a name. Any other has a number, from 1. */
#define WS_JOB_SETUP "setup"
#define WS_JOB_ENTRYPOINT "entrypoint"

#define WS_MAX_RUNNING_JOBS 128 /* of those with a number */
#define WS_MAX_KEPT_JOBS 192

/* See WS_MESSAGE_JOB_HOLD. The rest of the ring is for what is in the pipes when a job is killed.
 */
#define WS_JOB_LEAD (WS_RING_SIZE / 2)

/* How long a job that is told to end has, between SIGTERM and SIGKILL. */
#define WS_JOB_GRACE_MS 5000

/* The most input that one request carries. */
#define WS_JOB_MAX_INPUT (256 * 1024)

typedef enum {
    WS_JOB_RUNNING,
    WS_JOB_EXITED,
    WS_JOB_LOST, /* it ended with its VM */
    WS_JOB_STATE_COUNT,
} WsJobState;

const char *ws_job_state_name(WsJobState state);

typedef struct {
    char *id;
    char *command; /* the line to show */
    char *mark;    /* by which its processes are found in a Compose service; or NULL */
    gboolean has_terminal;
    WsJobState state;
    WsExit ending; /* once it has exited */
    gint64 started_us;
    gint64 ended_us;
    gint64 event_id; /* of its start in the timeline, or 0 */
    guint64 size;    /* of all that it has printed */
    guint32 pid;     /* as the workspace sees it; 0 if that is not known */
    GVariant *memo;  /* what its starter wants to find again, or NULL. The guest does not get it */
} WsJob;

WsJob *ws_job_copy(const WsJob *job);
void ws_job_free(WsJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsJob, ws_job_free)

/* 0 if @id is no number. */
guint64 ws_job_number(const char *id);

/* Encoding gives a floating reference. Decoding trusts nothing but the type of @value: it gives an
 * id that is safe as a file's name, or fails with WS_ERROR_CORRUPT. */
GVariant *ws_job_encode(const WsJob *job);
WsJob *ws_job_decode(GVariant *value, GError **error);

/* The answer to WS_MESSAGE_JOB_LIST is an array of those, and to WS_MESSAGE_JOB_READ a report: a
 * job with a piece of its output. The caller clears @out_output even after a failure. */
#define WS_JOB_LIST_TYPE G_VARIANT_TYPE("aa{sv}")
#define WS_JOB_REPORT_TYPE G_VARIANT_TYPE("(a{sv}taya(uu))")
GVariant *ws_job_report_encode(const WsJob *job, const WsOutput *output);
WsJob *ws_job_report_decode(GVariant *value, WsOutput *out_output, GError **error);
