/* From a disk that has just been made from an image, to a workspace that is ready. */
#pragma once
#include "workspaced/core/turn.h"

/* Once the machine runs and has its files: attaches the mounts, and checkpoints that as "base". */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_set_up_begin(WsTurn *turn, const char *message, GError **error);

/* Runs the lifecycle commands that are due, and checkpoints the first success as "created". Those
 * after the plan's waitFor run in a later turn, in the background, and so does postAttachCommand.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_set_up_finish(WsTurn *turn, GError **error);
