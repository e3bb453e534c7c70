/* Which files are just as a Debian package that was installed between two states has them. The
 * guest wrote that database, so this only sorts findings, and never drops one. */
#pragma once
#include "snapshots/diff.h"
#include "workspaced/core/paths.h"

typedef struct WsPackages WsPackages;

/* @changes, with disk paths, lead to @tree. All arguments but them are borrowed. */
WsPackages *ws_packages_new(WsStore *store, const WsPathMap *map, WsTree *tree,
                            const GPtrArray *changes);
void ws_packages_free(WsPackages *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsPackages, ws_packages_free)

/* Whether the file at the disk path @place, or the one that a link there leads to, is such a one.
 */
gboolean ws_packages_vouch_for(WsPackages *self, const char *place, GCancellable *cancellable);
