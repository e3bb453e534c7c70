/* Several layers of a chain, written as one. */
#pragma once
#include "snapshots/reader/chain.h"

/* Makes the empty file @fd a layer that can take the place of all but the lowest @kept layers. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_merge(WsChain *chain, guint kept, int fd, GError **error);
