/* `revert` */
#pragma once
#include "workspaced/history/view.h"

typedef struct {
    const char *checkpoint;
    const char *const *kept; /* paths that stay as they are; may be NULL */
    gboolean is_dry_run;
} WsRevertRequest;

typedef struct {
    gint64 reverted;
    gint64 head;          /* the checkpoint that holds the result; 0 if nothing was changed */
    GPtrArray *changes;   /* the WsChanges that it makes, or would make */
    GPtrArray *conflicts; /* paths, NULL-terminated; with any, nothing is changed */
} WsRevert;

void ws_revert_clear(WsRevert *revert);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsRevert, ws_revert_clear)

/* Undoes what one checkpoint changed, and restarts the workspace if that changes anything. A
 * conflict is no failure here. The caller clears @out_revert even after one. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_revert(WsView *view, const WsRevertRequest *request, WsRevert *out_revert,
                           GError **error);
