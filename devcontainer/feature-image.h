/* What Features add to an image's config: variables, and fragments of its label. */
#pragma once
#include "devcontainer/feature-set.h"

/* Adds the containerEnv of @feature to *@env, as ENV in a Dockerfile would: each value sees those
 * before it, through $NAME, ${NAME}, ${NAME:-default} and ${NAME:+text}. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_feature_extend_env(const WsFeature *feature, GStrv *env, GError **error);

/* The devcontainer.metadata label @base, which may be NULL, with a fragment for each step after it.
 * A @base that cannot be read counts as empty, and gives @set a warning. */
char *ws_feature_set_label(WsFeatureSet *set, const char *base, GError **error);

/* The OCI config @base with @env and @label in the place of its own. */
char *ws_feature_image_config(const char *base, const char *const *env, const char *label,
                              GError **error);
