#include "workspaced/core/ram.h"

#include "common/files.h"
#include "common/places.h"
#include "workspaced/threads.h"

char *
ws_ram_path(const char *id)
{
    g_autofree char *folder = ws_home_path("ram");
    return g_build_filename(folder, id, NULL);
}

gboolean
ws_ram_give_to_layer(WsCatalog *catalog, const char *layer, const char *id, GError **error)
{
    return ws_catalog_run(catalog, "UPDATE layers SET ram = ? WHERE id = ?",
                          WS_VALUES(WS_TEXT(id), WS_TEXT(layer)), error);
}

char *
ws_ram_of_layer(WsCatalog *catalog, const char *layer)
{
    g_autoptr(GPtrArray) ids =
        ws_catalog_select_texts(catalog, "SELECT ram FROM layers WHERE id = ? AND ram IS NOT NULL",
                                WS_VALUES(WS_TEXT(layer)), NULL);
    return ids != NULL ? g_strdup(ids->pdata[0]) : NULL;
}

gboolean
ws_ram_drop_from_history(WsCatalog *catalog, const char *workspace_id, GError **error)
{
    return ws_catalog_run(catalog,
                          "UPDATE layers SET ram = NULL WHERE ram IS NOT NULL"
                          " AND id IN (SELECT layer FROM checkpoints WHERE workspace = ?)",
                          WS_VALUES(WS_TEXT(workspace_id)), error);
}

/* The folder is listed first: whoever makes one has pinned it by then. A layer may outlast its
 * checkpoint, as long as others rest on it. */
gboolean
ws_ram_collect(WsCatalog *catalog, guint64 *freed, GError **error)
{
    static GMutex collecting;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&collecting);
    g_autofree char *folder = ws_ram_path(NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *id; listing != NULL && (id = g_dir_read_name(listing)) != NULL;) {
        g_autoptr(GPtrArray) users = ws_catalog_select_texts(
            catalog,
            "SELECT id FROM workspaces WHERE ram = ?1 UNION ALL SELECT id FROM pins WHERE id = ?1"
            " UNION ALL SELECT id FROM layers JOIN checkpoints ON layer = id WHERE ram = ?1 LIMIT "
            "1",
            WS_VALUES(WS_TEXT(id)), error);
        if (users == NULL)
            return FALSE;
        g_autofree char *path = ws_ram_path(id);
        if (users->len == 0 && freed != NULL)
            *freed += ws_space_of(path);
        if (users->len == 0 && !ws_remove_tree(path, error))
            return FALSE;
    }
    return TRUE;
}

static void
collect(gpointer catalog)
{
    g_autoptr(GError) error = NULL;
    if (!ws_ram_collect(catalog, NULL, &error))
        g_warning("%s", error->message);
}

void
ws_ram_collect_later(WsCatalog *catalog)
{
    ws_run_on_worker(collect, catalog);
}
