/* How the disks that two commits restore differ. */
#pragma once
#include "snapshots/store.h"

typedef enum {
    WS_CHANGE_ADDED,
    WS_CHANGE_MODIFIED,
    WS_CHANGE_DELETED,
} WsChangeKind;

typedef struct {
    WsChangeKind kind;
    char *path; /* a disk path in raw bytes */
    gboolean is_folder;
} WsChange;

/* Returns an array that owns its WsChange items, sorted by path. Its cost follows what changed.
 *
 * Any difference that a commit restores is a modification, except a folder's time. Everything
 * under an added or deleted folder is listed. Where a folder and something else swap places, the
 * path is listed twice: deleted, then added. More than 512 MiB of paths is
 * WS_ERROR_UNSUPPORTED. */
G_GNUC_WARN_UNUSED_RESULT
GPtrArray *ws_diff(WsStore *store, const char *from, const char *to, GCancellable *cancellable,
                   GError **error);
