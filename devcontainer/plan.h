/* What a workspace is to be, as typed data. Making a plan reads no file and no environment, so
 * the same input gives the same plan in the client and in the daemon. */
#pragma once
#include "common/json.h"
#include "devcontainer/hook.h"

#define WS_BUILTIN_IMAGE "localhost/workspaced/base"

/* Any pointer may be NULL. All of it is checked, as it may arrive over the API. */
typedef struct {
    const char *config_path; /* as in WsConfigFile; both NULL if there is no config */
    const char *config_text;
    const char *local_folder;     /* the source's origin */
    const char *folder_name;      /* the source goes to /workspaces/NAME; NULL for "workspace" */
    const char *image;            /* --image: overrides the config's */
    const char *const *local_env; /* NAME=VALUE that ${localEnv:NAME} may see */
    const char *const *env;       /* --env: the same, and also set in the workspace */
    const char *const *egress; /* --egress and --secret: the config's requests that are granted */
    const char *const *secrets;
    gboolean run_initialize;
} WsPlanInput;

typedef struct {
    char *image;
    char *source_target;    /* absolute and normalised; not /, nor in /proc, /sys or /dev */
    char *workspace_folder; /* absolute and normalised */
    char *container_user;   /* NULL if unset; ws_plan_apply_image() sets both users */
    char *remote_user;
    GPtrArray *hooks[WS_HOOK_COUNT]; /* steps (see ws_step_new()), which run in order */
    GStrv forward_ports;             /* numbers, each once */
    GPtrArray *warnings;             /* of strings */

    /* private */
    GStrv image_env; /* NAME=VALUE, like the next three */
    GStrv container_env;
    GStrv remote_env; /* ${containerEnv:...} is still unexpanded; a bare NAME unsets */
    GStrv caller_env;
    GStrv local_env; /* this and the next three are for the variables in an image's label */
    char *local_folder;
    char *folder_name;
    char *id;
    json_object *configuration;
    gboolean has_image;
} WsPlan;

void ws_plan_free(WsPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsPlan, ws_plan_free)

/* A mistake in the config is WS_ERROR_INVALID. What it asks for that is not supported is
 * WS_ERROR_UNSUPPORTED, with a line for each property. Both start with "file:line:column: ". */
WsPlan *ws_plan_new(const WsPlanInput *input, GError **error);

/* Merges what the image says beneath what the config says: its USER, its ENV and its
 * devcontainer.metadata label, each of which may be NULL. What is wrong or unsupported in the label
 * is appended to the warnings. A plan takes one image: a second call is WS_ERROR_CONFLICT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_plan_apply_image(WsPlan *plan, const char *image_user, const char *const *image_env,
                             const char *metadata_label, GError **error);

/* NAME=VALUE for hooks, exec and SSH. In rising order: @defaults, the image's ENV, containerEnv,
 * remoteEnv (where null unsets, and ${containerEnv:NAME} sees the three before), and --env. */
GStrv ws_plan_environment(const WsPlan *plan, const char *const *defaults);

/* The stored form: versioned, complete, and the same for equal plans. It holds the values of
 * --env. Reading one of a later version is WS_ERROR_UNSUPPORTED, a damaged one WS_ERROR_CORRUPT. */
char *ws_plan_to_json(const WsPlan *plan);
WsPlan *ws_plan_from_json(const char *text, GError **error);

/* For `workspace plan --json`: configuration, workspaceFolder, image and warnings. The caller
 * owns the result. */
json_object *ws_plan_describe(const WsPlan *plan);
