/* Removing from the store what nothing needs. Needed are the commits of checkpoints, the images of
 * workspaces, what is pinned, and every ref outside workspaces/, such as an image's. */
#pragma once

#include "workspaced/core/core.h"

/* Also removes the layers that nothing needs, and adds the space of both to *@freed. With
 * @drops_images, an image that no workspace uses goes too. Commits wait only for the sweep itself.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_garbage_collect(const WsTask *task, gboolean drops_images, guint64 *freed,
                            GError **error);
