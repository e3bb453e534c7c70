#include "workspaced/access/shares.h"

#include "common/error.h"
#include "workspaced/core/events.h"
#include "workspaced/core/users.h"

gboolean
ws_shares_add(WsCore *core, const char *name, const char *user, GError **error)
{
    g_autoptr(WsWorkspace) workspace = ws_workspace_find(core, name, NULL, error);
    g_autoptr(WsUser) known = workspace == NULL ? NULL : ws_user_find(core->catalog, user, error);
    if (known == NULL)
        return FALSE;
    if (ws_name_belongs_to(name, user))
        return ws_fail(error, WS_ERROR_INVALID, "%s is the owner of %s", user, name);
    g_autoptr(GPtrArray) added = ws_catalog_select_texts(
        core->catalog, "INSERT OR IGNORE INTO shares VALUES (?, ?) RETURNING user",
        WS_VALUES(WS_TEXT(workspace->id), WS_TEXT(user)), error);
    if (added != NULL && added->len > 0)
        ws_events_note(workspace, 0, "Shared with %s", user);
    return added != NULL;
}

gboolean
ws_shares_remove(WsCore *core, const char *name, const char *user, GError **error)
{
    g_autoptr(WsWorkspace) workspace = ws_workspace_find(core, name, NULL, error);
    if (workspace == NULL)
        return FALSE;
    g_autoptr(GPtrArray) removed = ws_catalog_select_texts(
        core->catalog, "DELETE FROM shares WHERE workspace = ? AND user = ? RETURNING user",
        WS_VALUES(WS_TEXT(workspace->id), WS_TEXT(user)), error);
    if (removed == NULL)
        return FALSE;
    if (removed->len == 0)
        return ws_fail(error, WS_ERROR_NOT_FOUND, "%s is not shared with %.100s", name, user);
    ws_events_note(workspace, 0, "No longer shared with %s", user);
    return TRUE;
}

GPtrArray *
ws_shares_list(WsCatalog *catalog, const char *workspace_id, GError **error)
{
    return ws_catalog_select_texts(catalog,
                                   "SELECT user FROM shares WHERE workspace = ? ORDER BY user",
                                   WS_VALUES(WS_TEXT(workspace_id)), error);
}

/* It starts from the user's shares, so its time says nothing of other workspaces. */
gboolean
ws_shares_lets_in(WsCatalog *catalog, const char *name, const char *user, gboolean *out_is_let_in,
                  GError **error)
{
    g_autoptr(GPtrArray) rows =
        ws_catalog_select_texts(catalog,
                                "SELECT id FROM shares CROSS JOIN workspaces ON workspace = id"
                                " JOIN users ON users.name = owner"
                                " WHERE user = ? AND +workspaces.name = ? AND NOT is_disabled",
                                WS_VALUES(WS_TEXT(user), WS_TEXT(name)), error);
    *out_is_let_in = rows != NULL && rows->len > 0;
    return rows != NULL;
}
