/* Sealing a workspace's disk: what has been written so far never changes again. */
#pragma once
#include "workspaced/core/label.h"
#include "workspaced/core/layers.h"
#include "workspaced/core/turn.h"

/* Puts a new layer on top, and gives the chain below it, which is now durable. No checkpoint is
 * recorded. *@out_is_quiet says whether it holds the state of the head, as quiet.h judges that. */
WsChain *ws_seal(WsTurn *turn, gboolean *out_is_quiet, GError **error);

/* The same, for a caller that has frozen the disk itself. */
WsChain *ws_seal_frozen(WsTurn *turn, gboolean *out_is_quiet, GError **error);

/* Records the sealed @layer, on which the top rests, as the new head, with @tags (which may be
 * NULL). Its commit is made in the background. One of the set-up, when no command is due, makes a
 * workspace set up. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_record(WsTurn *turn, const char *layer, const WsLabel *label,
                        const char *const *tags, GError **error);

/* Seals, and records the result. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_checkpoint(WsTurn *turn, const WsLabel *label, const char *const *tags,
                            GError **error);

/* Records a new, empty layer on @parent as the top of the disk. No machine is told. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_push_layer(WsTurn *turn, const char *parent, GError **error);

/* Within a transaction: makes @file the top of the workspace's disk, resting on @parent. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_seal_set_top(WsTurn *turn, const WsLayerFile *file, const char *parent, GError **error);
