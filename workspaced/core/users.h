/* The catalog's row for each user. */
#pragma once
#include "workspaced/core/catalog.h"

/* What a user's workspaces may have together. */
typedef enum {
    WS_QUOTA_WORKSPACES,
    WS_QUOTA_CPUS,   /* these two count the VMs that run */
    WS_QUOTA_MEMORY, /* this and the next are bytes */
    WS_QUOTA_DISK,
    WS_QUOTA_COUNT,
} WsQuota;

#define WS_NO_QUOTA (-1)

const char *ws_quota_name(WsQuota quota);

typedef struct {
    char *name;
    gint64 created; /* seconds since 1970 */
    gboolean is_admin;
    gboolean is_disabled;
    gint64 quotas[WS_QUOTA_COUNT];
} WsUser;

/* With no quota. */
WsUser *ws_user_new(const char *name);
void ws_user_free(WsUser *user);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsUser, ws_user_free)

/* G_MAXUINT64 if there is none. */
guint64 ws_user_limit(const WsUser *user, WsQuota quota);

WsUser *ws_user_find(WsCatalog *catalog, const char *name, GError **error);

/* The same, but one who is disabled is WS_ERROR_DENIED. */
WsUser *ws_user_find_enabled(WsCatalog *catalog, const char *name, GError **error);

/* All WsUsers, by name. */
GPtrArray *ws_user_list(WsCatalog *catalog, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_user_add(WsCatalog *catalog, const WsUser *user, GError **error);

/* The first user stays an admin, and enabled. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_user_update(WsCatalog *catalog, const WsUser *user, GError **error);
