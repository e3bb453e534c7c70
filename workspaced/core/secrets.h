/* Secrets and their grants. A value is in a file of its own, and leaves the daemon only in a
 * request to one of its hosts; no function here gives it back. Each user has
 * their own, and a workspace can be granted only those of its owner. */
#pragma once
#include "workspaced/core/core.h"

typedef struct {
    char *name;
    GStrv hosts;
    GStrv workspaces; /* the short names of those to which it is granted */
} WsSecret;

/* Replaces one of that name, for the workspaces that have it too. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_add(const WsTask *task, const char *owner, const char *name, const char *value,
                        const char *const *hosts, GError **error);

/* With its grants. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_remove(const WsTask *task, const char *owner, const char *name, GError **error);

/* WsSecrets, by name. */
GPtrArray *ws_secrets_list(WsCatalog *catalog, const char *owner, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_grant(const WsTask *task, const char *workspace, const char *name,
                          GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_revoke(const WsTask *task, const char *workspace, const char *name,
                           GError **error);

/* Changes only the catalog. Granting twice is no failure, and keeps the placeholder. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_store_grant(WsCatalog *catalog, const char *workspace_id, const char *name,
                                GError **error);

/* The names of those that a workspace has. */
GPtrArray *ws_secrets_list_granted(WsCatalog *catalog, const char *workspace_id, GError **error);

/* Adds the workspace's grants to @policy. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_add_grants(WsCatalog *catalog, const char *workspace_id, WsPolicy *policy,
                               GError **error);

/* Removes the values that a crash left with no row. Only while nothing else runs. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_secrets_sweep(WsCatalog *catalog, GError **error);
