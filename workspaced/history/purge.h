/* Removing checkpoints so that nothing is left of what only they held, such as a leaked key. */
#pragma once
#include "workspaced/history/view.h"

/* The view's checkpoints that @names name, in order. A name may be a range such as "5..8". */
GPtrArray *ws_purge_choose(const WsView *view, const char *const *names, GError **error);

/* Within a turn: only takes @chosen out of the catalog, and evicts layers; with @spares_layers, not
 * the useful ones. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_remove_checkpoints(const WsView *view, const GPtrArray *chosen, gboolean spares_layers,
                               GError **error);

/* Removes @chosen, their commands in the timeline, the output of jobs since, and every layer of the
 * workspace. Adds their commits to @commits: those go with the next collection. Warns of what is
 * still elsewhere. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_purge(WsView *view, const GPtrArray *chosen, GPtrArray *commits, GError **error);
