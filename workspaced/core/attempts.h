/* The catalog's row for each idempotency key: what a request set out to make, so that its
 * repetition makes no second one. A user's newest keys are kept for a day. */
#pragma once
#include "workspaced/core/catalog.h"

#define WS_ATTEMPTS_KEPT 10000
#define WS_ATTEMPT_LIFE_S (24 * 60 * 60)

typedef struct {
    char *user;
    char *key;
    char *digest;       /* of the request */
    char *workspace_id; /* of what it makes, or makes something in; that need not exist */
    char *item;         /* the id of that something, or NULL */
    gboolean is_done;
} WsAttempt;

void ws_attempt_free(WsAttempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsAttempt, ws_attempt_free)

/* *@out_attempt is NULL if there is none. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_attempt_find(WsCatalog *catalog, const char *user, const char *key,
                         WsAttempt **out_attempt, GError **error);

/* Inserts or replaces, and drops those that are too old or too many. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_attempt_save(WsCatalog *catalog, const WsAttempt *attempt, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_attempt_delete(WsCatalog *catalog, const WsAttempt *attempt, GError **error);
