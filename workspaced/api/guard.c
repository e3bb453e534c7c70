#include "workspaced/api/guard.h"

#include "common/error.h"
#include "common/names.h"
#include "common/places.h"
#include "workspaced/access/keys.h"
#include "workspaced/access/sandbox-tokens.h"
#include "workspaced/access/tokens.h"
#include "workspaced/threads.h"

/* Each takes a descriptor, and a request a thread. */
#define MAX_PERMITS_OF_USER 1024

/* The clock may be set, so an expiry that is far off is looked at now and then. */
#define MAX_TIMER_MS (60 * 60 * 1000)

struct WsGuard {
    WsCatalog *catalog;
    GHashTable *permits; /* a set of those that hold */
};

typedef struct {
    WsPermit public;
    WsGuard *guard;
    WsClaim claim; /* owns its strings */
    WsRight right;
    char *reference;
    guint timer;
} Permit;

WsGuard *
ws_guard_new(GError **error)
{
    g_autofree char *path = ws_home_path("catalog.db");
    WsGuard guard = {ws_catalog_open(path, error), NULL};
    if (guard.catalog == NULL)
        return NULL;
    ws_sandbox_tokens_load_key();
    guard.permits = g_hash_table_new(NULL, NULL);
    return g_memdup2(&guard, sizeof guard);
}

const char *
ws_bearer_of(const char *header)
{
    static const char scheme[] = "Bearer ";
    if (header == NULL)
        return NULL;
    return g_ascii_strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme) : "";
}

static gboolean
identify(WsCatalog *catalog, const WsClaim *claim, WsCaller *out_caller, GError **error)
{
    if (claim->token != NULL)
        return ws_token_identify(catalog, claim->token, out_caller, error);
    if (claim->sandbox_token != NULL)
        return ws_sandbox_token_identify(catalog, claim->sandbox_token, out_caller, error);
    if (claim->is_local) {
        *out_caller = (WsCaller){.user = g_strdup(WS_FIRST_USER),
                                 .is_admin = TRUE,
                                 .is_local = TRUE,
                                 .max_disk = G_MAXUINT64};
        return TRUE;
    }
    if (claim->key != NULL) {
        if (!ws_key_identify(catalog, claim->key, out_caller, error))
            return FALSE;
        out_caller->only = ws_name_qualify(out_caller->user, claim->workspace);
    }
    out_caller->is_gateway = claim->is_gateway;
    return TRUE;
}

char *
ws_guard_name_caller(WsGuard *guard, const WsClaim *claim)
{
    g_auto(WsCaller) caller = {0};
    return identify(guard->catalog, claim, &caller, NULL) ? g_strdup(caller.user) : NULL;
}

/* Fills in the caller and the workspace of @out_verdict. */
static gboolean
judge(const Permit *permit, WsPermit *out_verdict, GError **error)
{
    WsCatalog *catalog = permit->guard->catalog;
    if (permit->right == WS_RIGHT_NONE)
        return TRUE;
    if (!identify(catalog, &permit->claim, &out_verdict->caller, error))
        return FALSE;
    if (!ws_right_is_to_workspace(permit->right))
        return ws_rights_check(&out_verdict->caller, permit->right, error);
    out_verdict->workspace =
        ws_rights_resolve(catalog, &out_verdict->caller, permit->right, permit->reference, error);
    return out_verdict->workspace != NULL;
}

static void
check_again(Permit *permit)
{
    WsPermit *public = &permit->public;
    WsPermit verdict = {0};
    g_autoptr(GError) reason = NULL;
    if (judge(permit, &verdict, &reason) && public->caller.is_admin && !verdict.caller.is_admin)
        ws_error_set(&reason, WS_ERROR_DENIED, "%s is no longer an admin", public->caller.user);
    ws_caller_clear(&verdict.caller);
    g_free(verdict.workspace);
    if (reason == NULL)
        return;
    if (permit->reference != NULL && g_error_matches(reason, WS_ERROR, WS_ERROR_NOT_FOUND)) {
        g_clear_error(&reason);
        ws_error_set(&reason, WS_ERROR_DENIED, "%s is no longer open to you", permit->reference);
    }
    g_hash_table_remove(permit->guard->permits, permit);
    g_clear_handle_id(&permit->timer, g_source_remove);
    public->loss = g_error_copy(reason);
    if (public->on_lost != NULL)
    public->on_lost(reason, public->data);
}

static gboolean on_timer(gpointer data);

static void
set_timer(Permit *permit)
{
    gint64 left_ms = permit->public.caller.expires_ms - g_get_real_time() / 1000;
    permit->timer = g_timeout_add(CLAMP(left_ms, 1, MAX_TIMER_MS), on_timer, permit);
}

static gboolean
on_timer(gpointer data)
{
    set_timer(data);
    check_again(data);
    return G_SOURCE_REMOVE;
}

static gboolean
check_count(const WsGuard *guard, const WsCaller *caller, GError **error)
{
    if (caller->user == NULL || caller->is_local ||
        g_hash_table_size(guard->permits) < MAX_PERMITS_OF_USER)
        return TRUE;
    guint count = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, guard->permits);
    for (gpointer other; g_hash_table_iter_next(&each, &other, NULL);)
        count += g_strcmp0(((const WsPermit *)other)->caller.user, caller->user) == 0;
    return count < MAX_PERMITS_OF_USER ||
           ws_fail(error, WS_ERROR_EXHAUSTED,
                   "%s has %d requests, commands and logins open; end some", caller->user,
                   MAX_PERMITS_OF_USER);
}

WsPermit *
ws_permit_new(WsGuard *guard, const WsClaim *claim, WsRight right, const char *reference,
              GError **error)
{
    Permit *permit = g_new(Permit, 1);
    *permit = (Permit){
        .guard = guard,
        .claim = {g_strdup(claim->token), claim->is_local, claim->is_gateway, g_strdup(claim->key),
                  g_strdup(claim->workspace), g_strdup(claim->sandbox_token)},
        .right = right,
        .reference = g_strdup(reference),
    };
    g_autoptr(WsPermit) public = &permit->public;
    if (!judge(permit, public, error) || !check_count(guard, &public->caller, error))
        return NULL;
    g_hash_table_add(guard->permits, permit);
    if (public->caller.expires_ms != 0)
        set_timer(permit);
    return g_steal_pointer(&public);
}

void
ws_permit_free(WsPermit *permit)
{
    Permit *self = (Permit *)permit;
    g_hash_table_remove(self->guard->permits, self);
    g_clear_handle_id(&self->timer, g_source_remove);
    g_free((char *)self->claim.token);
    g_free((char *)self->claim.key);
    g_free((char *)self->claim.workspace);
    g_free((char *)self->claim.sandbox_token);
    g_free(self->reference);
    ws_caller_clear(&permit->caller);
    g_free(permit->workspace);
    g_clear_error(&permit->loss);
    g_free(self);
}

/* The loss of one may free others. */
static void
review(gpointer data)
{
    const WsGuard *guard = data;
    guint count = 0;
    g_autofree gpointer *permits = g_hash_table_get_keys_as_array(guard->permits, &count);
    for (guint i = 0; i < count; i++) {
        if (g_hash_table_contains(guard->permits, permits[i]))
            check_again(permits[i]);
    }
}

void
ws_guard_review(WsGuard *guard)
{
    ws_call_on_main(review, guard);
}
