/* Disabling and removing users. */
#pragma once
#include "workspaced/core/core.h"

/* Changes only the catalog: nothing lets them in any more, and their tokens are gone for good. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dismissal_begin(WsCatalog *catalog, const char *user, GError **error);

/* Kills the jobs that they started in others' workspaces, and stops their own. It goes on after
 * a failure, and cannot be cancelled. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dismissal_finish(WsCore *core, const char *user, GError **error);

/* For that: records who has started @job in the workspace with the full @name. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dismissal_note_job(WsCore *core, const char *user, const char *name, const char *job,
                               GError **error);

/* Fails unless they could be removed, which needs that they own no workspace. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dismissal_check_removal(WsCatalog *catalog, const char *user, GError **error);

/* Removes one who is disabled, with their keys, shares, secrets, images and build caches. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_dismissal_remove(const WsTask *task, const char *user, GError **error);
