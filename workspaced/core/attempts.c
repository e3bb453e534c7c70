#include "workspaced/core/attempts.h"

void
ws_attempt_free(WsAttempt *attempt)
{
    g_free(attempt->user);
    g_free(attempt->key);
    g_free(attempt->digest);
    g_free(attempt->workspace_id);
    g_free(attempt->item);
    g_free(attempt);
}

static gpointer
read_attempt(sqlite3_stmt *row, GError **error)
{
    WsAttempt attempt = {ws_row_text(row, 0), ws_row_text(row, 1), ws_row_text(row, 2),
                         ws_row_text(row, 3), ws_row_text(row, 4), sqlite3_column_int(row, 5)};
    return g_memdup2(&attempt, sizeof attempt);
}

gboolean
ws_attempt_find(WsCatalog *catalog, const char *user, const char *key, WsAttempt **out_attempt,
                GError **error)
{
    g_autoptr(GPtrArray) found =
        ws_catalog_select(catalog,
                          "SELECT user, key, digest, workspace, item, is_done FROM attempts"
                          " WHERE user = ? AND key = ? AND time > unixepoch() - ?",
                          WS_VALUES(WS_TEXT(user), WS_TEXT(key), WS_INT(WS_ATTEMPT_LIFE_S)),
                          read_attempt, (GDestroyNotify)ws_attempt_free, error);
    if (found != NULL)
        *out_attempt = found->len > 0 ? g_ptr_array_steal_index(found, 0) : NULL;
    return found != NULL;
}

static gboolean
drop_oldest(WsCatalog *catalog, const char *user, GError **error)
{
    return ws_catalog_run(catalog, "DELETE FROM attempts WHERE time <= unixepoch() - ?",
                          WS_VALUES(WS_INT(WS_ATTEMPT_LIFE_S)), error) &&
           ws_catalog_run(catalog,
                          "DELETE FROM attempts WHERE rowid IN (SELECT rowid FROM attempts"
                          " WHERE user = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                          WS_VALUES(WS_TEXT(user), WS_INT(WS_ATTEMPTS_KEPT)), error);
}

gboolean
ws_attempt_save(WsCatalog *catalog, const WsAttempt *attempt, GError **error)
{
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    return transaction != NULL &&
           ws_catalog_run(catalog,
                          "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, unixepoch())",
                          WS_VALUES(WS_TEXT(attempt->user), WS_TEXT(attempt->key),
                                    WS_TEXT(attempt->digest), WS_TEXT(attempt->workspace_id),
                                    WS_TEXT(attempt->item), WS_INT(attempt->is_done)),
                          error) &&
           drop_oldest(catalog, attempt->user, error) && ws_catalog_commit(transaction, error);
}

gboolean
ws_attempt_delete(WsCatalog *catalog, const WsAttempt *attempt, GError **error)
{
    return ws_catalog_run(catalog, "DELETE FROM attempts WHERE user = ? AND key = ?",
                          WS_VALUES(WS_TEXT(attempt->user), WS_TEXT(attempt->key)), error);
}
