/* `restore` */
#pragma once
#include "workspaced/history/view.h"

typedef struct {
    const char *checkpoint;
    const char *const *paths;
    gboolean is_forced; /* even from a checkpoint that is poisoned */
} WsRestoreRequest;

typedef struct {
    gint64 source;
    gint64 head;         /* the checkpoint that holds the result; 0 if nothing was changed */
    GPtrArray *changes;  /* WsChanges */
    GPtrArray *findings; /* WsAuditFindings */
} WsRestore;

void ws_restore_clear(WsRestore *restore);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsRestore, ws_restore_clear)

/* Makes each path what it was. A running workspace keeps its processes, and a stopped one stays
 * stopped. The caller clears @out_restore even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_restore(WsView *view, const WsRestoreRequest *request, WsRestore *out_restore,
                            GError **error);
