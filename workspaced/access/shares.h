/* The users with whom a workspace is shared. Each @name is a workspace's full name. */
#pragma once
#include "workspaced/core/core.h"

/* Sharing twice is no failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_shares_add(WsCore *core, const char *name, const char *user, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_shares_remove(WsCore *core, const char *name, const char *user, GError **error);

/* Their names, in order. */
GPtrArray *ws_shares_list(WsCatalog *catalog, const char *workspace_id, GError **error);

/* Whether @user is among them, and the owner is not disabled. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_shares_lets_in(WsCatalog *catalog, const char *name, const char *user,
                           gboolean *out_is_let_in, GError **error);
