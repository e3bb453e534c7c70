/* The SSH keys that may log in. Each is a line of a .pub file. */
#pragma once
#include "workspaced/core/catalog.h"

/* Adding one twice is no failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_key_add(WsCatalog *catalog, const char *key, GError **error);

/* An unknown key is WS_ERROR_DENIED. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_key_check(WsCatalog *catalog, const char *key, GError **error);
