/* `prune` */
#pragma once
#include "workspaced/history/view.h"
#include "workspaced/settings.h"

typedef struct {
    const char *name; /* NULL for every workspace of the owner */
    /* Checkpoints of that workspace, or ranges such as "5..8", to purge whatever their kind. If
     * there are none, @retention chooses. */
    const char *const *checkpoints;
    WsRetention retention;
    gboolean drops_images;
    gboolean is_dry_run;
    const char *owner; /* NULL for all */
} WsPruneRequest;

typedef struct {
    char *workspace;
    gint64 number;
} WsPruned;

typedef struct {
    GArray *removed; /* WsPruned items */
    guint64 freed;   /* bytes */
    GStrv held_by;   /* the other workspaces that descend from one that was purged; may be NULL */
} WsPruning;

void ws_pruning_clear(WsPruning *pruning);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsPruning, ws_pruning_clear)

/* Removes checkpoints, and then all that nothing needs. The caller clears @out_pruning even after a
 * failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_prune(const WsTask *task, const WsPruneRequest *request, WsPruning *out_pruning,
                  GError **error);

/* Does that for every workspace from time to time, for as long as the daemon lives. */
void ws_prune_regularly(WsCore *core, const WsRetention *retention);
