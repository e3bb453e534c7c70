/* The config that a rebuild would use: the workspace's own copy, which may have been changed by
 * anything that ran there. */
#pragma once
#include "workspaced/history/view.h"

typedef struct {
    const char *config; /* relative to the source's top; NULL for the one in use */
    const char *image;  /* --image; NULL for the one that was given before, if any */
} WsReviewRequest;

typedef struct {
    WsRecord *record; /* the next edition, with no image yet */
    int source_fd;    /* the source as a tar file */
    char *patch;      /* how the config and the files around it differ from those in use */
    char *digest;     /* of that, and of the files that it only names */
    GStrv warnings;   /* of the config alone */

    /* private */
    char *commit;
    GStrv places;
} WsReview;

/* For the source in @commit. */
WsReview *ws_review_new(WsView *view, const char *commit, const WsReviewRequest *request,
                        GError **error);
void ws_review_free(WsReview *review);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsReview, ws_review_free)

/* Fails if what @review has looked at is different in the later @commit. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_review_check_current(const WsView *view, const WsReview *review, const char *commit,
                                 GError **error);
