/* Watches that no connection holds, whose events wait to be asked for. Any worker may use them.
 * One that nobody asks for a while ends by itself. */
#pragma once
#include "workspaced/core/live-files.h"

/* Gives its id. */
char *ws_watcher_add(const WsFileSite *site, const char *workspace_id, const char *path,
                     gboolean is_recursive, gboolean wants_infos, GError **error);

/* The WsFileEvents since the last call. After the last, it fails with the reason for the end. */
GPtrArray *ws_watcher_poll(const char *workspace_id, const char *id, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_watcher_remove(const char *workspace_id, const char *id, GError **error);
