/* How options reach a Feature's script. Each @given is a list of name=value. */
#pragma once
#include "devcontainer/feature.h"

/* The text of devcontainer-features.env, for a shell: the defaults with @given above them. As
 * Features expect, $ and \ in a value mean what they do in double quotes. Quotes stay as they are.
 */
char *ws_feature_options_format(const WsFeature *feature, const char *const *given);

/* A sentence for each option that @feature does not declare, and each value outside an enum. */
GStrv ws_feature_options_check(const WsFeature *feature, const char *const *given);
