/* Finds out who is calling, lets them in, and ends what they are doing once they lose the right to
 * it. All but ws_guard_review() is for the main loop: the guard reads the catalog through a
 * connection of its own, which no writer holds up. */
#pragma once
#include "workspaced/access/rights.h"

typedef struct WsGuard WsGuard;

WsGuard *ws_guard_new(GError **error);

/* What a caller shows. The first that is set counts. */
typedef struct {
    const char *token;
    gboolean is_local;
    gboolean is_gateway;
    const char *key;           /* these two are set once somebody has logged in at that gateway */
    const char *workspace;     /* the reference that they gave */
    const char *sandbox_token; /* see access/sandbox-tokens.h */
} WsClaim;

/* The token in an Authorization @header, borrowed: NULL for NULL, and "" for another scheme. */
const char *ws_bearer_of(const char *header);

/* Called once, when a permit no longer holds. It may free the permit. */
typedef void (*WsPermitLost)(const GError *reason, gpointer data);

typedef struct {
    WsCaller caller;
    char *workspace; /* the full name, for a right to one */
    GError *loss;    /* why it no longer holds */
    WsPermitLost on_lost;
    gpointer data;
} WsPermit;

/* @reference is only for a right to a workspace. */
WsPermit *ws_permit_new(WsGuard *guard, const WsClaim *claim, WsRight right, const char *reference,
                        GError **error);
void ws_permit_free(WsPermit *permit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsPermit, ws_permit_free)

/* The user whom @claim shows, whatever their rights; or NULL. */
char *ws_guard_name_caller(WsGuard *guard, const WsClaim *claim);

/* For a worker that has taken a right away: returns once each permit has been checked again. */
void ws_guard_review(WsGuard *guard);
