#include "workspaced/core/users.h"

#include "common/error.h"
#include "common/names.h"

#define COLUMNS                                                                                    \
    "name, created, is_admin, is_disabled, max_workspaces, max_cpus, max_memory, max_disk"
#define PARAMETERS "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
#define FIRST_QUOTA_COLUMN 4

const char *
ws_quota_name(WsQuota quota)
{
    static const char *const names[WS_QUOTA_COUNT] = {"workspaces", "cpus", "memory", "disk"};
    return names[quota];
}

WsUser *
ws_user_new(const char *name)
{
    WsUser user = {.name = g_strdup(name), .created = g_get_real_time() / G_USEC_PER_SEC};
    for (WsQuota quota = 0; quota < WS_QUOTA_COUNT; quota++)
        user.quotas[quota] = WS_NO_QUOTA;
    return g_memdup2(&user, sizeof user);
}

void
ws_user_free(WsUser *user)
{
    g_free(user->name);
    g_free(user);
}

guint64
ws_user_limit(const WsUser *user, WsQuota quota)
{
    return user->quotas[quota] == WS_NO_QUOTA ? G_MAXUINT64 : (guint64)user->quotas[quota];
}

static gpointer
read_user(sqlite3_stmt *row, GError **error)
{
    WsUser user = {.name = ws_row_text(row, 0),
                   .created = sqlite3_column_int64(row, 1),
                   .is_admin = sqlite3_column_int(row, 2),
                   .is_disabled = sqlite3_column_int(row, 3)};
    for (int quota = 0; quota < WS_QUOTA_COUNT; quota++)
        user.quotas[quota] = sqlite3_column_int64(row, FIRST_QUOTA_COLUMN + quota);
    return g_memdup2(&user, sizeof user);
}

WsUser *
ws_user_find(WsCatalog *catalog, const char *name, GError **error)
{
    g_autoptr(GPtrArray) found =
        ws_catalog_select(catalog, "SELECT " COLUMNS " FROM users WHERE name = ?",
                          WS_VALUES(WS_TEXT(name)), read_user, (GDestroyNotify)ws_user_free, error);
    if (found != NULL && found->len == 0)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "there is no user \"%.100s\"; an admin adds one with `workspace user "
                            "add`",
                            name);
    return found != NULL ? g_ptr_array_steal_index(found, 0) : NULL;
}

WsUser *
ws_user_find_enabled(WsCatalog *catalog, const char *name, GError **error)
{
    g_autoptr(WsUser) user = ws_user_find(catalog, name, error);
    if (user != NULL && user->is_disabled)
        return ws_fail_null(error, WS_ERROR_DENIED,
                            "the user %s is disabled; an admin can run `workspace user enable %s`",
                            name, name);
    return g_steal_pointer(&user);
}

GPtrArray *
ws_user_list(WsCatalog *catalog, GError **error)
{
    return ws_catalog_select(catalog, "SELECT " COLUMNS " FROM users ORDER BY name", NULL,
                             read_user, (GDestroyNotify)ws_user_free, error);
}

static GPtrArray *
write_user(WsCatalog *catalog, const char *sql, const WsUser *user, GError **error)
{
    const gint64 *quotas = user->quotas;
    return ws_catalog_select_texts(
        catalog, sql,
        WS_VALUES(WS_TEXT(user->name), WS_INT(user->created), WS_INT(user->is_admin),
                  WS_INT(user->is_disabled), WS_INT(quotas[WS_QUOTA_WORKSPACES]),
                  WS_INT(quotas[WS_QUOTA_CPUS]), WS_INT(quotas[WS_QUOTA_MEMORY]),
                  WS_INT(quotas[WS_QUOTA_DISK])),
        error);
}

gboolean
ws_user_add(WsCatalog *catalog, const WsUser *user, GError **error)
{
    static const char sql[] =
        "INSERT OR IGNORE INTO users (" COLUMNS ") VALUES (" PARAMETERS ") RETURNING name";
    g_autoptr(GPtrArray) added =
        ws_user_name_check(user->name, error) ? write_user(catalog, sql, user, error) : NULL;
    return added != NULL &&
           (added->len > 0 ||
            ws_fail(error, WS_ERROR_CONFLICT,
                    "the user %s exists; `workspace user update` changes one", user->name));
}

gboolean
ws_user_update(WsCatalog *catalog, const WsUser *user, GError **error)
{
    if (g_str_equal(user->name, WS_FIRST_USER) && (user->is_disabled || !user->is_admin))
        return ws_fail(error, WS_ERROR_INVALID,
                       WS_FIRST_USER " is the daemon's own account, and so is always an admin and "
                                     "enabled");
    g_autoptr(GPtrArray) rows = write_user(
        catalog, "UPDATE users SET (" COLUMNS ") = (" PARAMETERS ") WHERE name = ?1", user, error);
    return rows != NULL;
}
