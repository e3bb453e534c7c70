/* Which of the store's objects are in use, and by whom: for measuring, and for removing the rest.
 */
#pragma once
#include "snapshots/store.h"

typedef struct WsCensus WsCensus;

WsCensus *ws_census_new(WsStore *store, GCancellable *cancellable);
void ws_census_free(WsCensus *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCensus, ws_census_free)

/* The caller numbers its own owners from WS_OWNER_FIRST. */
enum {
    WS_OWNER_NOBODY,
    WS_OWNER_SEVERAL,
    WS_OWNER_FIRST
};

/* Gives @owner the objects of @commit, but not those of its parent. An object that an owner below
 * @shares_from has already stays that one's; any other that two have goes to WS_OWNER_SEVERAL.
 * A commit that the store lacks has no objects. One that cannot be read is WS_ERROR_CORRUPT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_census_add(WsCensus *self, const char *commit, guint owner, guint shares_from,
                       GError **error);

/* Adds to @bytes, which has an item for each owner, the space that its objects take. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_census_measure(WsCensus *self, guint64 *bytes, GError **error);

/* Removes the objects that nobody has, and what failed transactions left, and adds their space to
 * *@freed. Nothing may write to the store from before the last commit is added until this returns.
 * If it is cut short, each commit that is left is whole. It refuses once an addition has failed. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_census_sweep(WsCensus *self, guint64 *freed, GError **error);
