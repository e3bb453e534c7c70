/* A pass is all that one SSH gateway process has to show the API. At first it can only ask whether
 * a key would do, and report one login. That binds it to the key and to the workspace that was
 * named: from then on it can only enter that workspace, as far as the key's user may.
 *
 * All of this is for the main loop. */
#pragma once
#include "workspaced/api/guard.h"

typedef struct WsPass WsPass;

typedef struct {
    void (*bound)(const char *user, gpointer data);

    /* The login must end, and the pass no longer opens anything. It may be freed here. */
    void (*revoked)(const GError *reason, gpointer data);
} WsPassHandlers;

WsPass *ws_pass_new(const WsPassHandlers *handlers, gpointer data);
void ws_pass_free(WsPass *pass);

/* What the gateway sends as its bearer token. */
const char *ws_pass_secret(const WsPass *pass);

/* What the bearer of @secret claims. It borrows from the pass, if that is the secret of one. */
WsClaim ws_pass_claim(const char *secret);

/* Gives the permit of the login, borrowed, whose workspace is NULL if the user may not enter it.
 * That is no failure, so that the gateway can say so after the login, where a user will read it. */
const WsPermit *ws_pass_bind(WsGuard *guard, const char *secret, const char *key,
                             const char *reference, GError **error);
