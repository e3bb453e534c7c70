/* What an image is built from. Paths are relative to the source's top, normalised, and inside it;
 * "." is the top. */
#pragma once
#include "common/json.h"

typedef struct {
    char *dockerfile;      /* NULL if there is @dockerfile_text */
    char *dockerfile_text; /* Compose's dockerfile_inline */
    char *context;
    char *target;  /* NULL for the last stage */
    GStrv args;    /* NAME=VALUE; never NULL, like the next */
    GStrv options; /* more words for `docker buildx build`, which runs in the source's top */
} WsBuild;

/* One with no strings, whose lists are empty. */
WsBuild *ws_build_new(void);
void ws_build_free(WsBuild *build);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsBuild, ws_build_free)

/* For a stored plan. */
json_object *ws_build_to_json(const WsBuild *build);
WsBuild *ws_build_from_json(json_object *object, GError **error);

/* One member of "features", as the config has it. */
typedef struct {
    char *reference; /* as written */
    GStrv options;   /* name=value, with the names as written; never NULL */
    char *place;     /* "file:line:column", for messages */
} WsFeatureRequest;

void ws_feature_request_free(WsFeatureRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFeatureRequest, ws_feature_request_free)
