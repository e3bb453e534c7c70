/* The catalog's checkpoints and tags, and the ways of naming one. */
#pragma once
#include "workspaced/core/records.h"

#define WS_TAG_BASE "base"
#define WS_TAG_CREATED "created"

typedef struct {
    gint64 number; /* from 1 in each workspace */
    gint64 parent; /* 0 for the first */
    char *layer;
    gint64 time_us; /* since 1970 */
    char *message;
    WsLifecycle lifecycle;
    char *commit;       /* NULL while it is pending, or if it failed */
    char *commit_error; /* why it failed */
    guint64 bytes_read; /* how much of the files' content the commit had to read */
    GStrv tags;
} WsCheckpoint;

void ws_checkpoint_free(WsCheckpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCheckpoint, ws_checkpoint_free)

/* Records the sealed @layer as a child of @record's head, and moves the head to it. The caller
 * saves @record in the same transaction. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_checkpoint_add(WsCatalog *catalog, WsRecord *record, const char *layer,
                           const char *message, GError **error);

/* Puts @tag on the head, taking it from any other checkpoint. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_checkpoint_tag_head(WsCatalog *catalog, const WsRecord *record, const char *tag,
                                GError **error);

/* Saves the commit, its error and the bytes read. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_checkpoint_save_commit(WsCatalog *catalog, const char *workspace_id,
                                   const WsCheckpoint *checkpoint, GError **error);

/* A workspace's WsCheckpoints, oldest first. */
GPtrArray *ws_checkpoint_list(WsCatalog *catalog, const char *workspace_id, GError **error);

/* These give an item of @checkpoints, or NULL. */
WsCheckpoint *ws_checkpoints_get(const GPtrArray *checkpoints, gint64 number);
WsCheckpoint *ws_checkpoints_get_tagged(const GPtrArray *checkpoints, const char *tag);

/* @name is a number, a tag, "latest" (which is @head), or a time as for ws_time_parse(), which
 * names the last checkpoint up to then. */
WsCheckpoint *ws_checkpoints_resolve(const GPtrArray *checkpoints, const char *name, gint64 head,
                                     GDateTime *now, GError **error);

/* Whether a user may add @tag: it is free, and cannot be taken for another kind of name. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_checkpoints_check_tag(const GPtrArray *checkpoints, const char *tag, GError **error);
