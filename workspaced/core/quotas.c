#include "workspaced/core/quotas.h"

#include "common/error.h"
#include "workspaced/runtime/capacity.h"

static WsAccount
account_of(const WsUser *user)
{
    return (WsAccount){g_strdup(user->name), ws_user_limit(user, WS_QUOTA_CPUS),
                       ws_user_limit(user, WS_QUOTA_MEMORY)};
}

static gboolean
find_account(const char *workspace_id, WsAccount *out_account, gpointer catalog, GError **error)
{
    g_autoptr(GPtrArray) owners =
        ws_catalog_select_texts(catalog, "SELECT owner FROM workspaces WHERE id = ?",
                                WS_VALUES(WS_TEXT(workspace_id)), error);
    if (owners == NULL || owners->len == 0)
        return owners != NULL;
    g_autoptr(WsUser) user = ws_user_find(catalog, owners->pdata[0], error);
    if (user != NULL)
        *out_account = account_of(user);
    return user != NULL;
}

void
ws_quotas_govern(WsCore *core)
{
    ws_capacity_keep_accounts(core->runtime->capacity, find_account, core->catalog);
}

/* Sets the figures for workspaces and disk. @but_id may be NULL. */
static gboolean
measure_stored(WsCatalog *catalog, const char *user, const char *but_id, gint64 *out_used,
               GError **error)
{
    g_autoptr(GPtrArray) rows =
        ws_catalog_select_rows(catalog,
                               "SELECT count(*), sum(request ->> 'disk') FROM workspaces"
                               " WHERE owner = ? AND id IS NOT ?",
                               WS_VALUES(WS_TEXT(user), WS_TEXT(but_id)), error);
    if (rows == NULL)
        return FALSE;
    GStrv figures = rows->pdata[0];
    out_used[WS_QUOTA_WORKSPACES] = g_ascii_strtoll(figures[0], NULL, 10);
    out_used[WS_QUOTA_DISK] = g_ascii_strtoll(figures[1], NULL, 10);
    return TRUE;
}

static gboolean
check_stored(WsCatalog *catalog, const WsUser *user, const WsRecord *record, GError **error)
{
    gint64 used[WS_QUOTA_COUNT] = {0};
    if (!measure_stored(catalog, user->name, record->id, used, error))
        return FALSE;
    if ((guint64)used[WS_QUOTA_WORKSPACES] >= ws_user_limit(user, WS_QUOTA_WORKSPACES))
        return ws_fail(error, WS_ERROR_EXHAUSTED,
                       "the quota of %s for workspaces is %" G_GINT64_FORMAT
                       ", with %" G_GINT64_FORMAT " in use; delete one, or ask an admin for more",
                       user->name, user->quotas[WS_QUOTA_WORKSPACES], used[WS_QUOTA_WORKSPACES]);
    guint64 asked = record->order->disk;
    guint64 most = ws_user_limit(user, WS_QUOTA_DISK);
    return used[WS_QUOTA_DISK] + asked <= most ||
           ws_fail(error, asked > most ? WS_ERROR_TOO_LARGE : WS_ERROR_EXHAUSTED,
                   "the quota of %s for disk is %" G_GUINT64_FORMAT "M, with %" G_GINT64_FORMAT
                   "M in use and %" G_GUINT64_FORMAT "M asked for; give less with --disk, delete "
                   "a workspace, or ask an admin for more",
                   user->name, most >> 20, used[WS_QUOTA_DISK] >> 20, asked >> 20);
}

gboolean
ws_quotas_admit(WsCatalog *catalog, const WsRecord *record, GError **error)
{
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    g_autoptr(WsUser) user =
        transaction == NULL ? NULL : ws_user_find_enabled(catalog, record->owner, error);
    return user != NULL && ws_record_save(catalog, record, error) &&
           check_stored(catalog, user, record, error) && ws_catalog_commit(transaction, error);
}

gboolean
ws_quotas_check_size(WsCatalog *catalog, const WsRecord *record, GError **error)
{
    g_autoptr(WsUser) user = ws_user_find(catalog, record->owner, error);
    if (user == NULL)
        return FALSE;
    g_auto(WsAccount) account = account_of(user);
    return ws_account_check(&account, &(WsLoad){0},
                            &(WsLoad){record->order->cpus, record->order->memory}, error);
}

gboolean
ws_quotas_measure(WsCore *core, const char *user, gint64 out_used[WS_QUOTA_COUNT], GError **error)
{
    WsLoad load = ws_capacity_load_of(core->runtime->capacity, user);
    out_used[WS_QUOTA_CPUS] = (gint64)load.cpus;
    out_used[WS_QUOTA_MEMORY] = (gint64)load.memory;
    return measure_stored(core->catalog, user, NULL, out_used, error);
}
