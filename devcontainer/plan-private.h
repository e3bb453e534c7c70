/* What the parts of this library that fill in a plan share. */
#pragma once
#include "devcontainer/plan.h"

#define WS_PLAN_MAX_WARNINGS 100
#define WS_PLAN_MAX_PORTS 256
#define WS_PLAN_MAX_MOUNTS 100
#define WS_PLAN_MAX_ENV_FILE_KIB 256

/* A plan with no strings, whose lists are empty. */
WsPlan *ws_plan_new_empty(void);

/* Adds and takes @warning. Past WS_PLAN_MAX_WARNINGS, one last warning stands for the rest. */
void ws_plan_take_warning(WsPlan *plan, char *warning);
#define ws_plan_warn(plan, ...) ws_plan_take_warning((plan), g_strdup_printf(__VA_ARGS__))

/* Adds to the ports to forward; @service is NULL for the workspace. Past WS_PLAN_MAX_PORTS, there
 * is a warning instead. */
void ws_plan_forward(WsPlan *plan, const char *service, guint port);
void ws_plan_publish(WsPlan *plan, guint outer, const char *service, guint inner);

/* Puts the source where one of @mounts shows it, and removes that one. If none does, the source is
 * only kept out of their way. */
void ws_plan_place_source(WsPlan *plan, GPtrArray *mounts);

/* Restores the promises about the mounts, and works out has_docker. For after each change. */
void ws_plan_settle(WsPlan *plan);

/* What Compose's main service says. It lies above the image, and beneath the label and the config.
 * Any pointer may be NULL. */
typedef struct {
    const char *user;
    const char *const *env;        /* NAME=VALUE, taken literally */
    const char *const *entrypoint; /* if given, even empty, it also discards the image's command */
    const char *const *command;
    const char *folder;
    const char *const *hosts; /* like those of a plan */
    const char *const *sysctls;
    GPtrArray *mounts; /* WsMounts from ws_mount_resolve(); one of them places the source */
} WsServiceSettings;

/* Copies @service, and changes only its list of mounts. */
void ws_plan_put_service(WsPlan *plan, const WsServiceSettings *service);
