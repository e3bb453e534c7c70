/* From a disk that has just been made from an image, to a workspace that is ready. */
#pragma once
#include "workspaced/core/environment.h"
#include "workspaced/core/turn.h"

/* What is due on such a disk. */
WsLifecycle ws_set_up_lifecycle(const WsPlan *plan);

/* In the disk's first boot, once it has its files: attaches the mounts, and loads the services. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_set_up_furnish(const WsSessionSite *site, GError **error);

/* Does that for a new workspace, and checkpoints the result as "base". */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_set_up_begin(WsTurn *turn, GError **error);

/* Runs the lifecycle commands that are due, and checkpoints the first success as "created". Those
 * after the plan's waitFor run in a later turn, in the background, and so does postAttachCommand.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_set_up_finish(WsTurn *turn, GError **error);
