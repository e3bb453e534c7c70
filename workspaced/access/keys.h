/* The SSH keys that may log in. Each belongs to one user. A @line is that of a .pub file. */
#pragma once
#include "workspaced/access/rights.h"

typedef struct {
    char *key; /* "TYPE BASE64" */
    char *fingerprint;
    char *user;
    char *comment;
    gint64 created; /* seconds since 1970 */
} WsKey;

void ws_key_free(WsKey *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsKey, ws_key_free)

/* Adding one twice is no failure. */
WsKey *ws_key_add(WsCatalog *catalog, const char *user, const char *line, GError **error);

/* The WsKeys of @user, or of all if that is NULL; oldest first. */
GPtrArray *ws_key_list(WsCatalog *catalog, const char *user, GError **error);

/* Unless @user is NULL, it must be theirs. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_key_remove(WsCatalog *catalog, const char *user, const char *fingerprint,
                       GError **error);

/* One that is unknown, or whose user is disabled, is WS_ERROR_DENIED. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_key_identify(WsCatalog *catalog, const char *line, WsCaller *out_caller,
                         GError **error);
