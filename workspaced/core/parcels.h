/* What a new workspace gets from its caller besides the source: a parcel for each --copy-in and
 * then for each --repo of its order. Each is a file as from ws_tar_pack(), in an array of
 * descriptors that may be NULL. */
#pragma once
#include "workspaced/core/turn.h"

/* Whether @fds has one for each of @order's. The plan checks the names of the repositories. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_parcels_check(const WsOrder *order, const GArray *fds, GError **error);

/* The folder below the disk's /volumes for each parcel of @order. */
GStrv ws_parcels_volumes(const WsOrder *order);

/* Unpacks them as the remote user, to whom the guest has given those folders. Warns of a copy that
 * the plan does not mount. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_parcels_unpack(WsTurn *turn, const GArray *fds, GError **error);
