/* `rollback` */
#pragma once
#include "workspaced/core/events.h"
#include "workspaced/history/view.h"

typedef struct {
    const char *checkpoint;
    const char *const *kept; /* paths to carry over; may be NULL */
    gboolean no_cache;       /* build the disk from the commit alone */
    gboolean is_poisoned;    /* the same, and mark what is left behind */
    gboolean is_forced;      /* go even to a checkpoint that is so marked */
} WsRollbackRequest;

typedef struct {
    gint64 target;
    gint64 left_behind;  /* the checkpoint that holds the state before the rollback */
    gint64 head;         /* the target, or the checkpoint after it that has what was kept */
    GPtrArray *findings; /* the WsAuditFindings for that; NULL if nothing was to be kept */

    /* Only of a poisoned one. */
    GPtrArray *poisoned; /* the view's WsCheckpoints */
    GStrv forks;
    WsContacts contacts;
} WsRollback;

void ws_rollback_clear(WsRollback *rollback);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsRollback, ws_rollback_clear)

/* Ends the VM with all in its memory, and starts a new one if there was one. The caller clears
 * @out_rollback even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_rollback(WsView *view, const WsRollbackRequest *request,
                             WsRollback *out_rollback, GError **error);
