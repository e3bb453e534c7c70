/* `rebuild`: a new image under a workspace, which keeps its volumes, its Docker data and its
 * history. Until the image and the disk are ready, a failure leaves its files as they were. */
#pragma once
#include "workspaced/build/grants.h"
#include "workspaced/history/review.h"

typedef struct {
    WsReviewRequest review;
    const char *approved; /* the digest of the review that the caller has seen, or NULL */
    gboolean is_dry_run;
    gboolean pull;
    gboolean no_cache;
    const WsImageGrants *grants;
} WsRebuildRequest;

typedef struct {
    WsReview *review;
    gint64 left_behind; /* these two are 0 for a dry run */
    gint64 head;
} WsRebuild;

void ws_rebuild_clear(WsRebuild *rebuild);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsRebuild, ws_rebuild_clear)

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_rebuild(WsView *view, const WsRebuildRequest *request, WsRebuild *out_rebuild,
                            GError **error);
