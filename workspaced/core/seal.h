/* Sealing a workspace's disk: what has been written so far never changes again. */
#pragma once
#include "workspaced/core/layers.h"
#include "workspaced/core/turn.h"

/* Puts a new layer on top, and gives the id of the one below, which is now durable. */
char *ws_seal(WsTurn *turn, GError **error);

/* Seals, and records the result as the new head, with @tags (which may be NULL). Its commit is
 * made in the background. The tag "created" is what makes a workspace set up. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_checkpoint(WsTurn *turn, const char *message, const char *const *tags,
                            GError **error);

/* Records a new, empty layer on @parent as the top of the disk. No machine is told. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_push_layer(WsTurn *turn, const char *parent, GError **error);

/* Within a transaction: makes @file the top of the workspace's disk, resting on @parent. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_set_top(WsTurn *turn, const WsLayerFile *file, const char *parent, GError **error);
