/* What a Feature says of itself, in its devcontainer-feature.json. */
#pragma once
#include "common/json.h"
#include "devcontainer/build.h"

#define WS_FEATURE_FILE "devcontainer-feature.json"
#define WS_FEATURE_SCRIPT "install.sh"

typedef struct {
    char *name;
    char *fallback; /* its default, or NULL */
    GStrv choices;  /* its enum; NULL if any value will do */
} WsFeatureOption;

typedef struct {
    char *digest; /* "sha256:...", of its manifest, its tarball or its folder */
    GStrv ids;    /* the present one and the former ones; never NULL, like all below */
    gboolean is_deprecated;
    GPtrArray *options;    /* WsFeatureOptions */
    GStrv container_env;   /* NAME=VALUE, unexpanded */
    GPtrArray *depends_on; /* WsFeatureRequests */
    GStrv installs_after;
    json_object *fragment; /* the properties that go into the image's label, as they were written */
} WsFeature;

/* An error starts with "@file:line:column: ". No property is required: many Features in use lack
 * those that the specification asks for. */
WsFeature *ws_feature_parse(const char *file, const char *text, const char *digest, GError **error);
void ws_feature_free(WsFeature *feature);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFeature, ws_feature_free)
