/* Reading a job's output as it comes, and losing none of it: while a job has a follower, it waits
 * for that as it would for a pipe. It goes on when the follower leaves. */
#pragma once
#include "workspaced/core/jobs.h"

typedef struct WsFollower WsFollower;

/* Starts a job as ws_job_launch() does, and follows it from its first byte. */
WsFollower *ws_follower_start(const WsTask *task, const char *name, WsSessionSpec *spec,
                              GVariant *memo, GError **error);

/* Follows a job from what it prints next. */
WsFollower *ws_follower_join(const WsTask *task, const char *name, const char *id, GError **error);

void ws_follower_free(WsFollower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFollower, ws_follower_free)

/* As it was last seen. Borrowed until the next call. */
const WsJob *ws_follower_job(const WsFollower *follower);

/* Whether the job has exited, and all its output has been given. */
gboolean ws_follower_is_over(const WsFollower *follower);

/* Waits for output, which is empty at the job's end and at the monotonic @deadline_us. Fails with
 * WS_ERROR_UNAVAILABLE once the VM has ended or is suspended. *@out_dropped counts the bytes that
 * went all the same, as with an older agent. The caller clears @out_output even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_follower_next(WsFollower *follower, gint64 deadline_us, WsOutput *out_output,
                          guint64 *out_dropped, GError **error);

/* As ws_gate_blocked_since(), for the time in which it has followed. */
GStrv ws_follower_blocked(const WsFollower *follower);
