/* What the stages that a target needs take from outside the Dockerfile. */
#pragma once
#include "devcontainer/dockerfile-lines.h"

typedef struct {
    const char *target;   /* NULL for the last stage */
    GHashTable *args;     /* values by name */
    GHashTable *contexts; /* those of --build-context, by ws_context_name() */
} WsStageRequest;

/* Each has every item once, in the order in which it was found. */
typedef struct {
    GStrv images;   /* names in registries */
    GStrv sources;  /* in the main context, unquoted */
    GStrv contexts; /* the values of the other contexts that are used, but for images */
} WsStageNeeds;

WsStageNeeds ws_stages_find_needs(const WsInstructions *file, const WsStageRequest *request);

/* The one spelling under which BuildKit looks for a context. */
char *ws_context_name(const char *name);
