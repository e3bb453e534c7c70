/* A config's Compose project. Compose itself reads the files, in a builder; this takes its model
 * apart into the workspace, and the other services, which run on the workspace's Docker. */
#pragma once
#include "common/json.h"
#include "common/protocol.h"
#include "devcontainer/build.h"

#define WS_MAX_SERVICES 100

/* The address of a service that shares the workspace's network. */
#define WS_SERVICE_LOOPBACK "127.0.0.1"

/* Where the workspace's Docker sees the disk's /volumes, and where it listens. */
#define WS_COMPOSE_VOLUMES WS_TOOLS "/volumes"
#define WS_COMPOSE_SOCKET WS_TOOLS "/run/docker.sock"

/* As `docker compose`, it would be started twice, and could be the image's own. */
#define WS_COMPOSE_PROGRAM WS_TOOLS "/bin/docker-compose"

/* Those of depends_on. */
typedef enum {
    WS_CONDITION_NONE,
    WS_CONDITION_STARTED,
    WS_CONDITION_HEALTHY,
    WS_CONDITION_COMPLETED,
    WS_CONDITION_COUNT,
} WsCondition;

typedef struct {
    char *name;
    char *container; /* its name in Docker */
    char *address;   /* at which the workspace reaches it; NULL if it has no network */
    char *tag;       /* the name under which its image is to be loaded; others may have it too */
    char *image;     /* one of these two is NULL */
    WsBuild *build;
    WsCondition awaited;       /* what the workspace waits for */
    gboolean is_required;      /* the workspace fails if that does not come */
    gboolean is_follower;      /* it depends on the workspace's service, perhaps through others */
    WsCondition awaited_later; /* what followers wait for, if it is none itself */
} WsService;

void ws_service_free(WsService *service);

gboolean ws_is_container_name(const char *name);

typedef struct {
    /* From the config. */
    GStrv files; /* paths as in build.h; empty for Compose's default */
    char *service;
    GStrv run_services; /* NULL for all */

    /* From ws_plan_apply_compose(). */
    char *model; /* these two are what it was given */
    char *source_folder;
    char *project;       /* the Compose file for the workspace's Docker */
    GPtrArray *services; /* WsServices: those that run, but for the workspace's own */

    /* The health check of the workspace's service, if a follower waits for it; else NULL. */
    GStrv health_test;
    guint64 health_patience_ms; /* after which Docker would have called it unhealthy */
} WsCompose;

void ws_compose_free(WsCompose *compose);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCompose, ws_compose_free)

/* Whether any service runs beside the workspace. @compose may be NULL, here and in the next two. */
gboolean ws_compose_has_services(const WsCompose *compose);

/* The names of all that run, the workspace's own first. */
GStrv ws_compose_list_services(const WsCompose *compose);

/* *@out_service is NULL for the workspace's own. Any other unknown @name is WS_ERROR_NOT_FOUND,
 * with a message that lists the right ones. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_compose_find_service(const WsCompose *compose, const char *name,
                                 const WsService **out_service, GError **error);

/* The stored form, and back. */
json_object *ws_compose_to_json(const WsCompose *compose);
WsCompose *ws_compose_from_json(json_object *object, GError **error);
