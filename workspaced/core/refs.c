#include "workspaced/core/refs.h"

char *
ws_refs_name(const char *workspace_id, gint64 number)
{
    return number == 0
               ? g_strconcat(WS_REFS_PREFIX, workspace_id, "/image", NULL)
               : g_strdup_printf(WS_REFS_PREFIX "%s/%" G_GINT64_FORMAT, workspace_id, number);
}

GHashTable *
ws_refs_expected(WsCatalog *catalog, const char *workspace_id, GError **error)
{
    g_autoptr(GPtrArray) rows =
        ws_catalog_select_rows(catalog,
                               "SELECT * FROM (SELECT workspace, number, commit_id FROM checkpoints"
                               "  UNION ALL SELECT id, 0, image ->> 'commit' FROM workspaces)"
                               " WHERE commit_id IS NOT NULL AND coalesce(workspace = ?, TRUE)",
                               WS_VALUES(WS_TEXT(workspace_id)), error);
    if (rows == NULL)
        return NULL;
    GHashTable *refs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < rows->len; i++) {
        GStrv row = rows->pdata[i];
        g_hash_table_insert(refs, ws_refs_name(row[0], g_ascii_strtoll(row[1], NULL, 10)),
                            g_strdup(row[2]));
    }
    return refs;
}

/* A commit that is missing is for fsck to report, and must not hold up the others. */
static gboolean
publish(WsStore *store, const char *ref, const char *commit, GError **error)
{
    g_autofree char *present = NULL;
    return (ws_store_get_ref(store, ref, &present, NULL) && g_strcmp0(present, commit) == 0) ||
           !ws_store_check_commit(store, commit, NULL) ||
           ws_store_set_ref(store, ref, commit, error);
}

gboolean
ws_refs_publish(const WsTask *task, const WsRecord *record, GError **error)
{
    WsCore *core = task->core;
    g_autoptr(WsHold) hold = ws_hold_take(&core->holds, task->cancellable, error);
    g_autoptr(GHashTable) refs =
        hold == NULL ? NULL : ws_refs_expected(core->catalog, record->id, error);
    if (refs == NULL)
        return FALSE;
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (gpointer ref, commit; g_hash_table_iter_next(&each, &ref, &commit);) {
        if (!publish(core->store, ref, commit, error))
            return FALSE;
    }
    return TRUE;
}

gboolean
ws_refs_publish_copies(WsCore *core, const WsCheckpoint *checkpoint, GError **error)
{
    g_autoptr(GPtrArray) holders = ws_catalog_select_texts(
        core->catalog,
        "SELECT workspace FROM checkpoints"
        " WHERE born_in = ? AND number = ? AND cause = ? AND commit_id IS NULL",
        WS_VALUES(WS_TEXT(checkpoint->born_in), WS_INT(checkpoint->number),
                  WS_TEXT(ws_cause_name(checkpoint->cause))),
        error);
    for (guint i = 0; holders != NULL && i < holders->len; i++) {
        g_autofree char *ref = ws_refs_name(holders->pdata[i], checkpoint->number);
        if (!publish(core->store, ref, checkpoint->commit, error))
            return FALSE;
    }
    return holders != NULL;
}

gboolean
ws_refs_remove_all(WsStore *store, const char *workspace_id, GError **error)
{
    g_autofree char *prefix = g_strconcat(WS_REFS_PREFIX, workspace_id, NULL);
    return ws_store_remove_refs(store, prefix, error);
}
