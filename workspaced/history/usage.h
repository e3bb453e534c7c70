/* `usage`: what holds the space in the state folder. Each byte is counted once. */
#pragma once
#include "workspaced/core/core.h"

typedef struct {
    char *name;
    guint checkpoints;
    guint64 history; /* the store's objects that only it needs */
    guint64 layers;  /* the same of its disk, and of the cache for rollbacks */
} WsWorkspaceUsage;

typedef struct {
    GArray *workspaces;    /* WsWorkspaceUsage items, by name */
    guint64 images;        /* those that a workspace uses, with their base disks */
    guint64 unused_images; /* `prune --images` frees these */
    guint64 shared;        /* what several workspaces need, such as a fork and its origin */
    guint64 reclaimable;   /* `prune` frees this */
    guint64 ram;
    guint64 other; /* templates of VMs, the catalog, logs, and work in progress */
    guint64 total;
} WsUsage;

void ws_usage_clear(WsUsage *usage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsUsage, ws_usage_clear)

/* The caller clears @out_usage even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_usage_measure(const WsTask *task, WsUsage *out_usage, GError **error);
