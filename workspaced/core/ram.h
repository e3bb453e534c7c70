/* The saved memory of machines: a folder each, whose content is the runtime's own. A suspended
 * workspace names one; so may a sealed layer, for the instant at which it was sealed. It is only a
 * cache: whoever finds it gone or unusable boots from the disk. */
#pragma once
#include "workspaced/core/catalog.h"

/* Of the folder that holds them all, if @id is NULL. */
char *ws_ram_path(const char *id);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ram_give_to_layer(WsCatalog *catalog, const char *layer, const char *id,
                              GError **error);

/* NULL if it has none. */
char *ws_ram_of_layer(WsCatalog *catalog, const char *layer);

/* Takes it from each checkpoint of a workspace, and so from the copies that its forks have. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ram_drop_from_history(WsCatalog *catalog, const char *workspace_id, GError **error);

/* Removes those that nothing names or pins, and adds their space to *@freed unless that is NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ram_collect(WsCatalog *catalog, guint64 *freed, GError **error);

/* The same in the background. */
void ws_ram_collect_later(WsCatalog *catalog);
