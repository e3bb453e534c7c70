/* A sealed disk becomes a commit. */
#pragma once
#include "snapshots/store.h"

typedef struct {
    const char *const *layers; /* NULL-terminated, bottom first: a raw base, then qcow2 layers */

    /* The commit that the first @parent_depth layers hold, or NULL. It only saves reading: the
     * result is the same without it. */
    const char *parent_commit;
    guint parent_depth;

    const char *reader_path; /* the workspaced-reader program */
    gboolean confine;        /* run it in bubblewrap */

    const char *ref;            /* is set to the new commit; may be NULL */
    const char *history_parent; /* the new commit's OSTree parent, or NULL */
    const char *subject;
    gint64 time; /* seconds since 1970 */
    const char *workspace_id;
    const char *plan_json;
} WsCaptureRequest;

typedef struct {
    guint64 entries;
    guint64 bytes_read; /* of files' content */
    guint64 files_read;
    guint64 files_reused;
} WsCaptureStats;

/* Returns the new commit, which is durable. Nothing may write to the layers meanwhile; each takes
 * one file descriptor. @out_stats may be NULL.
 *
 * WS_ERROR_UNCLEAN: the journal must be replayed first. _CORRUPT: a layer or the filesystem is
 * inconsistent. _UNSUPPORTED: either uses a feature that a commit cannot hold. */
G_GNUC_WARN_UNUSED_RESULT
char *ws_capture(WsStore *store, const WsCaptureRequest *request, WsCaptureStats *out_stats,
                 GCancellable *cancellable, GError **error);
