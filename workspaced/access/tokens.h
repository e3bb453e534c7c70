/* API tokens. The catalog has only the hash of each, so a token is shown once. */
#pragma once
#include "workspaced/access/rights.h"

typedef struct {
    char *id;
    char *user;
    char *workspace; /* the full name of the one to which it is bound, or NULL */
    char *comment;
    gint64 created;    /* seconds since 1970 */
    gint64 expires_ms; /* 0 for never */
} WsToken;

/* What is kept of a token's or a pass's @secret. */
char *ws_token_hash(const char *secret);

/* Stores @token, sets its id and the time of its making, and gives its secret. The caller frees
 * that id. */
char *ws_token_create(WsCatalog *catalog, WsToken *token, GError **error);

/* The WsTokens of @user, or of all if that is NULL; oldest first. */
GPtrArray *ws_token_list(WsCatalog *catalog, const char *user, GError **error);

/* Unless @user is NULL, it must be theirs. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_token_revoke(WsCatalog *catalog, const char *user, const char *id, GError **error);

/* One that is unknown or has expired is WS_ERROR_UNAUTHORIZED. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_token_identify(WsCatalog *catalog, const char *secret, WsCaller *out_caller,
                           GError **error);

/* The same for a caller who has proved in another way that they stem from the token with @hash. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_token_identify_hash(WsCatalog *catalog, const char *hash, WsCaller *out_caller,
                                GError **error);
