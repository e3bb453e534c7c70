/* Getting a Feature from where it is published, on the host, within limits of size and time. */
#pragma once
#include "devcontainer/feature-reference.h"
#include "workspaced/build/builder.h"

/* Writes the Feature to @output as from ws_feature_repack(), and gives its digest. A registry is
 * asked for @digest, unless that is NULL; a URL has only one thing to give. */
char *ws_feature_fetch(const WsBuildSite *site, const WsFeatureReference *reference,
                       const char *digest, int output, GError **error);
