/* Compose's model while ws_plan_apply_compose() takes it apart. It stays JSON because all that is
 * not dealt with here goes on to Compose again. It comes from a builder, so nothing about its shape
 * is assumed: to the readers below, a member of the wrong type is an absent one. */
#pragma once
#include "devcontainer/plan-private.h"

typedef struct {
    WsPlan *plan;
    const char *source_folder; /* where Compose saw the source */
    json_object *root;         /* with each $$ made $ again */
    json_object *services;     /* objects, by name; after the choice, only those that run */
    json_object *own;          /* the one that the workspace stands for */

    /* For the workspace, as in a plan. */
    GStrv hosts;
    GStrv sysctls;
    GPtrArray *mounts;
} WsModel;

/* These are borrowed, or NULL. @object may be NULL. */
json_object *ws_model_object(json_object *object, const char *key);
const char *ws_model_text(json_object *object, const char *key);

gboolean ws_model_is(json_object *object, const char *key, const char *text);
gboolean ws_model_flag(json_object *object, const char *key, gboolean fallback);

/* The member @key of @object, which is added if it is not an object, or not an array. */
json_object *ws_model_ensure(json_object *object, const char *key, json_type type);

/* None of the next four gives NULL. */
GStrv ws_model_keys(json_object *object);
GPtrArray *ws_model_items(json_object *object, const char *key); /* the objects of an array */
GStrv ws_model_words(json_object *object, const char *key);      /* its strings */
GStrv ws_model_pairs(json_object *object, const char *key); /* a map as NAME=VALUE, less nulls */

/* @object may be NULL. */
void ws_model_remove(json_object *object, const char *const *keys);
#define WS_KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The rest of @text after @prefix, or NULL. @text may be NULL. */
const char *ws_model_after(const char *text, const char *prefix);

gboolean ws_model_is_own(const WsModel *model, const char *name);

/* An absolute @path of the model as the host has it, and as build.h has it; or else NULL. */
char *ws_model_host_path(const WsModel *model, const char *path);
char *ws_model_source_path(const WsModel *model, const char *path);

void ws_model_warn(const WsModel *model, const char *service, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The parts of the work. Each moves what is the workspace's to the
 * plan, and rewrites the other services for the workspace's Docker. */

/* What the service @name is made from: one of the two is set. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_model_read_image(const WsModel *model, const char *name, char **out_image,
                             WsBuild **out_build, GError **error);

/* Leaves the services that run, lists them in the plan, and works out who waits for whom. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_model_choose_services(WsModel *model, GError **error);

/* For before the next, which changes each network_mode. */
void ws_model_publish_ports(WsModel *model);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_model_wire_network(WsModel *model, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_model_place_mounts(WsModel *model, GError **error);
