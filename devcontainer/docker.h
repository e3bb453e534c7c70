/* Whether a workspace gets Docker. The guest system's engine stands in for the official Features.
 */
#pragma once
#include "devcontainer/plan.h"

typedef enum {
    WS_DOCKER_FEATURE_NONE,
    WS_DOCKER_FEATURE_INSIDE,  /* docker-in-docker */
    WS_DOCKER_FEATURE_OUTSIDE, /* docker-outside-of-docker, which was docker-from-docker */
} WsDockerFeature;

/* Which of them @reference names, with any tag or digest, or by its legacy id. */
WsDockerFeature ws_docker_feature_of(const char *reference);

/* Gives @layer what @feature is for, without the Feature. */
void ws_docker_stand_in(const WsPlan *plan, WsPlan *layer, WsDockerFeature feature);
