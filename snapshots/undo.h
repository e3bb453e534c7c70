/* Taking the changes between two commits out of a third: a three-way merge of whole disks. */
#pragma once
#include "snapshots/diff.h"
#include "snapshots/edit.h"

typedef struct {
    const char *before;
    const char *after;
    const char *present;
    const char *const *kept; /* disk paths that stay as the present has them */

    /* A file that gets other content below this disk path has the time @now_us, so that what was
     * built from it is out of date. Elsewhere it gets its old time back. */
    const char *build_folder;
    gint64 now_us;
} WsUndoRequest;

typedef struct {
    WsEdit *edit;         /* to lay over the present; of no use if there are conflicts */
    GPtrArray *changes;   /* the WsChange items that it makes, sorted */
    GPtrArray *conflicts; /* sorted disk paths that were changed again, and do not merge */
} WsUndo;

void ws_undo_free(WsUndo *undo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsUndo, ws_undo_free)

/* Times never conflict. A folder that was added stays if something was put in it later, and so
 * does a text file, with only the later lines, unless it came by a rename. A result
 * of more than 1 GiB is WS_ERROR_UNSUPPORTED.
 *
 * The new entry of a text that was merged has no object, as its content is only in the edit. */
G_GNUC_WARN_UNUSED_RESULT
WsUndo *ws_undo(WsStore *store, const WsUndoRequest *request, GCancellable *cancellable,
                GError **error);
