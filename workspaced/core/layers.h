/* The layers of all disks: a file each, and a row that says what it rests on. The file comes first
 * and goes last, so a crash can leave only a file too many. */
#pragma once
#include "workspaced/core/catalog.h"

/* A file that is removed when this is freed, unless it has been kept. */
typedef struct {
    char *id;
    char *path;
    gboolean is_kept;
} WsLayerFile;

/* Only names the file. */
WsLayerFile *ws_layer_file_new(void);

/* Also makes it an empty layer. */
WsLayerFile *ws_layer_file_create(guint64 size, GError **error);
void ws_layer_file_free(WsLayerFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsLayerFile, ws_layer_file_free)

char *ws_layer_path(const char *id);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layer_add(WsCatalog *catalog, const char *id, const char *parent, GError **error);

/* Notes that the chain up to @id holds exactly @commit. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layer_set_commit(WsCatalog *catalog, const char *id, const char *commit,
                             GError **error);

/* The base disk of an image, which workspaces share. *@out_id is NULL if there is none. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layer_find_image(WsCatalog *catalog, const char *commit, guint64 size, char **out_id,
                             GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layer_add_image(WsCatalog *catalog, const char *id, const char *commit, guint64 size,
                            GError **error);

typedef struct {
    GPtrArray *paths;   /* bottom first, NULL-terminated */
    char *known_commit; /* of the highest layer that has one, or NULL */
    guint known_depth;  /* how many layers that is */
} WsChain;

WsChain *ws_chain_load(WsCatalog *catalog, const char *top, GError **error);
void ws_chain_free(WsChain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsChain, ws_chain_free)

/* Removes the layers on which no workspace and no checkpoint rests, except those of images. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layers_collect(WsCatalog *catalog, GError **error);

/* Removes the files that have no row. Only while nothing else runs. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layers_sweep(WsCatalog *catalog, GError **error);
