/* A config's lockfile, which holds Features to the content that they once had. It is never written:
 * a workspace has only a copy of its source. */
#pragma once
#include "devcontainer/feature-reference.h"

typedef struct WsFeatureLock WsFeatureLock;

/* Where the lockfile of the config at @config_path would be. */
char *ws_feature_lock_path(const char *config_path);

/* An error starts with "@file:line:column: ". */
WsFeatureLock *ws_feature_lock_parse(const char *file, const char *text, GError **error);
void ws_feature_lock_free(WsFeatureLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFeatureLock, ws_feature_lock_free)

const char *ws_feature_lock_file(const WsFeatureLock *lock);

/* The digest that @reference must have, borrowed; or NULL if it is not listed. */
const char *ws_feature_lock_find(const WsFeatureLock *lock, const WsFeatureReference *reference);
