/* The files of Features. Those from elsewhere than the source are kept in the state folder. */
#pragma once
#include "devcontainer/feature-set.h"
#include "workspaced/build/builder.h"

/* The load of a WsFeatureQuery, whose data is a WsBuildSite. It fetches only what is not kept, or,
 * if the site pulls, what has no @digest. */
WsFeature *ws_feature_cache_load(const WsFeatureReference *reference, const char *digest,
                                 gconstpointer site, GError **error);

/* The files of a Feature that was loaded so, as a tar file; or -1. */
int ws_feature_cache_open(const WsBuildSite *site, const WsFeatureStep *step, GError **error);
