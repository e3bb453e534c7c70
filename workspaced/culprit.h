/* Finds where in a JSON file a mistake is, for a reader that knows nothing of places. Whatever can
 * be left out while the reader still says the same is left out; the culprit is what remains. */
#pragma once
#include "devcontainer/jsonc.h"

/* It is called many times, with parts of the file, and so must have no lasting effect. */
typedef gboolean (*WsCheck)(json_object *value, GError **error);

/* @mistake is what @check says of the whole of @root. */
WsPlace ws_culprit_find(const WsJsonc *root, WsCheck check, const GError *mistake);
