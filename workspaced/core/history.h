/* The operations on a workspace's history. A checkpoint is named as for ws_checkpoints_resolve(),
 * or, to read it, "now" for the present state. Paths are as the workspace sees them (paths.h). */
#pragma once
#include "snapshots/diff.h"
#include "snapshots/entry.h"
#include "workspaced/core/checkpoints.h"
#include "workspaced/core/core.h"

#define WS_NOW "now"

/* @message and @tag may be NULL. Once this returns, the checkpoint is durable. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_checkpoint(const WsTask *task, const char *name, const char *message,
                               const char *tag, gint64 *out_number, GError **error);

/* WsCheckpoints, oldest first. With @wait, none is pending. */
GPtrArray *ws_history_log(const WsTask *task, const char *name, gboolean wait, gint64 *out_head,
                          GError **error);

/* WsChanges by path, within @paths if there are any. @from may be NULL for "created", or for "base"
 * while there is none. */
GPtrArray *ws_history_diff(const WsTask *task, const char *name, const char *from, const char *to,
                           const char *const *paths, GError **error);

typedef struct {
    WsEntry *entry;
    GInputStream *content; /* of a regular file */
    GPtrArray *children;   /* the WsEntry items of a folder */
} WsShown;

void ws_shown_free(WsShown *shown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsShown, ws_shown_free)

WsShown *ws_history_show(const WsTask *task, const char *name, const char *checkpoint,
                         const char *path, GError **error);

typedef struct {
    gint64 target;
    gint64 left_behind; /* the checkpoint that holds the state before the rollback */
} WsRollback;

/* Ends the VM with all in its memory, and starts a new one if there was one. With @no_cache the
 * disk is built from the commit alone. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_rollback(const WsTask *task, const char *name, const char *checkpoint,
                             gboolean no_cache, WsRollback *out_rollback, GError **error);
