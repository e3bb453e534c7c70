/* A workspace's checkpoints as a list from ws_checkpoint_list(): the ways of naming one, and how
 * they descend from each other. What is given back is borrowed from the list. */
#pragma once
#include "workspaced/core/checkpoints.h"

/* These give an item of @checkpoints, or NULL. */
WsCheckpoint *ws_checkpoints_get(const GPtrArray *checkpoints, gint64 number);
WsCheckpoint *ws_checkpoints_get_tagged(const GPtrArray *checkpoints, const char *tag);

/* @name is a number, a tag, "latest" (which is @head), or a time as for ws_time_parse(), which
 * names the last checkpoint up to then. Any may be followed by "~N" for its Nth ancestor. */
WsCheckpoint *ws_checkpoints_resolve(const GPtrArray *checkpoints, const char *name, gint64 head,
                                     GDateTime *now, GError **error);

/* Whether a user may add @tag: it is free, and cannot be taken for another kind of name. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_checkpoints_check_tag(const GPtrArray *checkpoints, const char *tag, GError **error);

/* From the oldest ancestor of checkpoint @number to itself. */
GPtrArray *ws_checkpoints_ancestry(const GPtrArray *checkpoints, gint64 number);

/* Those that a move from @present to @target leaves: the ancestry of the one that is not of the
 * other, with all that descends from it. */
GPtrArray *ws_checkpoints_abandoned(const GPtrArray *checkpoints, gint64 present, gint64 target);

/* @roots, which are in order, with all that descends from them. */
GPtrArray *ws_checkpoints_with_descendants(const GPtrArray *checkpoints, const GPtrArray *roots);
