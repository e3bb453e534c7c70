#include "workspaced/api/passes.h"

#include "common/error.h"
#include "workspaced/access/tokens.h"
#include "workspaced/random.h"

#define PREFIX "wsg_"

struct WsPass {
    char *secret;
    const WsPassHandlers *handlers;
    gpointer data;

    /* Once it is bound. */
    char *key;
    char *workspace;
    WsPermit *permit;
};

/* By the hash of its secret, so that the time of a lookup says nothing of one. */
static GHashTable *
all_passes(void)
{
    static GHashTable *passes;
    if (passes == NULL)
        passes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return passes;
}

static WsPass *
find(const char *secret)
{
    g_autofree char *hash = ws_token_hash(secret);
    return g_hash_table_lookup(all_passes(), hash);
}

static void
forget(const WsPass *pass)
{
    g_autofree char *hash = ws_token_hash(pass->secret);
    g_hash_table_remove(all_passes(), hash);
}

WsPass *
ws_pass_new(const WsPassHandlers *handlers, gpointer data)
{
    WsPass *pass = g_new(WsPass, 1);
    *pass = (WsPass){.secret = ws_random_text(PREFIX), .handlers = handlers, .data = data};
    g_hash_table_insert(all_passes(), ws_token_hash(pass->secret), pass);
    return pass;
}

void
ws_pass_free(WsPass *pass)
{
    forget(pass);
    g_clear_pointer(&pass->permit, ws_permit_free);
    g_free(pass->secret);
    g_free(pass->key);
    g_free(pass->workspace);
    g_free(pass);
}

const char *
ws_pass_secret(const WsPass *pass)
{
    return pass->secret;
}

WsClaim
ws_pass_claim(const char *secret)
{
    const WsPass *pass = find(secret);
    return pass != NULL
               ? (WsClaim){.is_gateway = TRUE, .key = pass->key, .workspace = pass->workspace}
               : (WsClaim){.token = secret};
}

static void
on_lost(const GError *reason, gpointer data)
{
    const WsPass *pass = data;
    forget(pass);
    pass->handlers->revoked(reason, pass->data);
}

const WsPermit *
ws_pass_bind(WsGuard *guard, const char *secret, const char *key, const char *reference,
             GError **error)
{
    WsPass *pass = secret != NULL ? find(secret) : NULL;
    if (pass == NULL || pass->permit != NULL)
        return ws_fail_null(error, WS_ERROR_DENIED, "only a gateway reports a login, and only one");
    WsClaim claim = {.key = key, .workspace = reference};
    pass->permit = ws_permit_new(guard, &claim, WS_RIGHT_ENTER, reference, NULL);
    if (pass->permit == NULL &&
        (pass->permit = ws_permit_new(guard, &claim, WS_RIGHT_CALLER, NULL, error)) == NULL)
        return NULL;
    pass->permit->on_lost = on_lost;
    pass->permit->data = pass;
    pass->key = g_strdup(key);
    pass->workspace = g_strdup(reference);
    pass->handlers->bound(pass->permit->caller.user, pass->data);
    return pass->permit;
}
