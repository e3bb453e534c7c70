/* Differences between two commits, in the paths that the workspace sees. */
#pragma once
#include "workspaced/history/view.h"

/* Sorted WsChanges, within @paths if there are any. A path that ends in a link stands for the link
 * and for what it leads to, in either commit. */
GPtrArray *ws_changes_between(const WsView *view, const char *old, const char *new,
                              const char *const *paths, GError **error);

/* Renames each of @changes from its place on the disk, and sorts them again. */
void ws_changes_translate(const WsView *view, GPtrArray *changes);

/* Takes out each item of @array for which @is_kept is FALSE. */
void ws_array_filter(GPtrArray *array, gboolean (*is_kept)(gpointer item, gpointer data),
                     gpointer data);
