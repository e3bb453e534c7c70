/* All the Features that a config comes to, in the order in which to install them. The caller gets
 * each Feature; nothing here does I/O. */
#pragma once
#include "devcontainer/feature-lock.h"
#include "devcontainer/feature.h"

#define WS_MAX_FEATURES 100

/* A Feature with one set of options. */
typedef struct {
    WsFeatureReference *reference;
    const WsFeature *feature;
    GStrv options;    /* name=value, sorted by name */
    GPtrArray *needs; /* the WsFeatureSteps of its dependsOn, borrowed */
} WsFeatureStep;

typedef struct {
    GPtrArray *steps;      /* WsFeatureSteps */
    gboolean needs_docker; /* one of them depends on an official Feature for Docker */
    GPtrArray *warnings;   /* of strings */

    /* private */
    GHashTable *features;
} WsFeatureSet;

void ws_feature_set_free(WsFeatureSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFeatureSet, ws_feature_set_free)

typedef struct {
    const GPtrArray *requests; /* WsFeatureRequests */
    const char *const *order;  /* overrideFeatureInstallOrder; may be NULL, like the next two */
    const char *config_path;
    const WsFeatureLock *lock;

    /* Gets a Feature, once for each reference. @digest is the one that it must have, or NULL. The
     * result is checked against that. */
    WsFeature *(*load)(const WsFeatureReference *reference, const char *digest, gconstpointer data,
                       GError **error);
    gconstpointer data;
} WsFeatureQuery;

WsFeatureSet *ws_feature_set_resolve(const WsFeatureQuery *query, GError **error);
