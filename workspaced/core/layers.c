#include "workspaced/core/layers.h"

#include <unistd.h>

#include "common/error.h"
#include "common/files.h"
#include "common/places.h"
#include "snapshots/disk.h"

char *
ws_layer_path(const char *id)
{
    g_autofree char *folder = ws_home_path("layers");
    return g_build_filename(folder, id, NULL);
}

WsLayerFile *
ws_layer_file_new(void)
{
    WsLayerFile *file = g_new0(WsLayerFile, 1);
    file->id = g_uuid_string_random();
    file->path = ws_layer_path(file->id);
    return file;
}

WsLayerFile *
ws_layer_file_create(guint64 size, GError **error)
{
    g_autoptr(WsLayerFile) file = ws_layer_file_new();
    return ws_layer_create(file->path, size, error) ? g_steal_pointer(&file) : NULL;
}

void
ws_layer_file_free(WsLayerFile *file)
{
    if (!file->is_kept)
        unlink(file->path);
    g_free(file->id);
    g_free(file->path);
    g_free(file);
}

gboolean
ws_layer_add(WsCatalog *catalog, const char *id, const char *parent, GError **error)
{
    return ws_catalog_run(catalog, "INSERT INTO layers (id, parent) VALUES (?, ?)",
                          WS_VALUES(WS_TEXT(id), WS_TEXT(parent)), error);
}

gboolean
ws_layer_set_commit(WsCatalog *catalog, const char *id, const char *commit, GError **error)
{
    return ws_catalog_run(catalog, "UPDATE layers SET commit_id = ? WHERE id = ?",
                          WS_VALUES(WS_TEXT(commit), WS_TEXT(id)), error);
}

gboolean
ws_layer_find_image(WsCatalog *catalog, const char *commit, guint64 size, char **out_id,
                    GError **error)
{
    g_autoptr(GPtrArray) ids = ws_catalog_select_texts(
        catalog,
        "SELECT id FROM layers WHERE parent IS NULL AND commit_id = ? AND image_disk_size = ?",
        WS_VALUES(WS_TEXT(commit), WS_INT(size)), error);
    if (ids != NULL)
        *out_id = g_strdup(ids->pdata[0]);
    return ids != NULL;
}

gboolean
ws_layer_add_image(WsCatalog *catalog, const char *id, const char *commit, guint64 size,
                   GError **error)
{
    return ws_catalog_run(catalog,
                          "INSERT INTO layers (id, commit_id, image_disk_size) VALUES (?, ?, ?)",
                          WS_VALUES(WS_TEXT(id), WS_TEXT(commit), WS_INT(size)), error);
}

static gpointer
read_link(sqlite3_stmt *row, GError **error)
{
    GStrv link = g_new0(char *, 3);
    link[0] = ws_row_text(row, 0);
    link[1] = ws_row_text(row, 1);
    return link;
}

WsChain *
ws_chain_load(WsCatalog *catalog, const char *top, GError **error)
{
    g_autoptr(GPtrArray) links = ws_catalog_select(
        catalog,
        "WITH RECURSIVE chain (id, parent, commit_id, height) AS ("
        "  SELECT id, parent, commit_id, 0 FROM layers WHERE id = ?"
        "  UNION ALL SELECT layers.id, layers.parent, layers.commit_id, height + 1"
        "    FROM layers JOIN chain ON layers.id = chain.parent)"
        " SELECT id, commit_id FROM chain ORDER BY height DESC",
        WS_VALUES(WS_TEXT(top)), read_link, (GDestroyNotify)g_strfreev, error);
    if (links == NULL)
        return NULL;
    if (links->len == 0)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "the workspace has no disk");

    WsChain *chain = g_new0(WsChain, 1);
    chain->paths = g_ptr_array_new_null_terminated(links->len, g_free, TRUE);
    for (guint i = 0; i < links->len; i++) {
        GStrv link = links->pdata[i];
        g_ptr_array_add(chain->paths, ws_layer_path(link[0]));
        if (link[1] != NULL) {
            g_free(chain->known_commit);
            chain->known_commit = g_strdup(link[1]);
            chain->known_depth = i + 1;
        }
    }
    return chain;
}

void
ws_chain_free(WsChain *chain)
{
    g_ptr_array_unref(chain->paths);
    g_free(chain->known_commit);
    g_free(chain);
}

static gboolean
remove_file(const char *id, GError **error)
{
    g_autofree char *path = ws_layer_path(id);
    return ws_remove_tree(path, error);
}

gboolean
ws_layers_collect(WsCatalog *catalog, GError **error)
{
    g_autoptr(GPtrArray) ids = ws_catalog_select_texts(
        catalog,
        "WITH RECURSIVE used (id) AS ("
        "  SELECT top_layer FROM workspaces UNION SELECT layer FROM checkpoints"
        "  UNION SELECT parent FROM layers JOIN used USING (id))"
        " DELETE FROM layers WHERE image_disk_size IS NULL"
        "  AND id NOT IN (SELECT id FROM used WHERE id IS NOT NULL) RETURNING id",
        NULL, error);
    for (guint i = 0; ids != NULL && i < ids->len; i++) {
        if (!remove_file(ids->pdata[i], error))
            return FALSE;
    }
    return ids != NULL;
}

gboolean
ws_layers_sweep(WsCatalog *catalog, GError **error)
{
    g_autofree char *folder = ws_layer_path(NULL);
    return ws_catalog_sweep(catalog, folder, "SELECT id FROM layers WHERE id = ?", error);
}
