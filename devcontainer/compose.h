/* A config's Compose project. Compose itself reads the files, in a builder; this takes its model
 * apart into the workspace, and the other services, which run on the workspace's Docker. */
#pragma once
#include "devcontainer/build.h"

typedef struct {
    char *name;
    char *container; /* its name in Docker */
    char *address;   /* at which the workspace reaches it; NULL if it has no network */
    char *tag;       /* the name under which its image is to be loaded */
    char *image;     /* one of these two is NULL */
    WsBuild *build;
} WsService;

typedef struct {
    /* From the config. */
    GStrv files; /* paths as in build.h; empty for Compose's default */
    char *service;
    GStrv run_services; /* NULL for all */

    /* From ws_plan_apply_compose(). */
    char *model;         /* what it was given */
    char *source_folder; /* likewise */
    char *project;       /* the Compose file for the workspace's Docker */
    GPtrArray *services; /* WsServices: those that run, but for the workspace's own */
} WsCompose;

void ws_compose_free(WsCompose *compose);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCompose, ws_compose_free)

/* For a stored plan. */
json_object *ws_compose_to_json(const WsCompose *compose);
WsCompose *ws_compose_from_json(json_object *object, GError **error);
