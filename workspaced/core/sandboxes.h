/* What the catalog adds to a workspace that was made as an E2B sandbox or snapshot (docs/e2b.md).
 * A sandbox's timeout is its ttl. While it is paused it has none. */
#pragma once
#include "workspaced/core/turn.h"

#define WS_SANDBOX_USUAL_TIMEOUT_S 300

/* These numbers are stored. */
typedef enum {
    WS_ON_TIMEOUT_DELETE,
    WS_ON_TIMEOUT_SUSPEND,
    WS_ON_TIMEOUT_STOP,
} WsOnTimeout;

typedef struct {
    gint64 created_ms;
    char *template; /* as its maker named it; of a snapshot, the sandbox */
    GStrv metadata; /* a key, its value, the next key, and so on */
    WsOnTimeout on_timeout;
    gboolean wakes_on_use;
    gboolean is_paused; /* it may have been started since, as any workspace can be */
    guint paused_ttl_s; /* the ttl that the pause took away; 0 if it is to be kept */
    gboolean is_snapshot;
    char *alias;        /* of a snapshot, or NULL */
    char *request_hash; /* of the request that made it, if that had an idempotency key; or NULL */
} WsSandbox;

void ws_sandbox_free(WsSandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsSandbox, ws_sandbox_free)

/* Takes the alias from any other snapshot of that owner. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_add(WsCatalog *catalog, const WsRecord *record, const WsSandbox *sandbox,
                        GError **error);

/* *@out_sandbox is NULL for an ordinary workspace. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_load(WsCatalog *catalog, const char *workspace_id, WsSandbox **out_sandbox,
                         GError **error);

/* The full name of @owner's snapshot with @alias, or NULL. */
char *ws_sandbox_find_alias(WsCatalog *catalog, const char *owner, const char *alias);

/* Suspends the workspace, or stops it unless it @keeps_memory. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_pause(WsTurn *turn, gboolean keeps_memory, GError **error);

/* For when its owner has given the workspace a ttl, or none: no pause brings back an earlier one.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_forget_ttl(WsCatalog *catalog, const char *workspace_id, GError **error);

/* Wakes the workspace; first drops its memory unless it @keeps_memory. A sandbox that was paused
 * with a ttl then has @timeout_s to live, and one that has a ttl at least that. With 0, the first
 * gets the ttl that it had, and the second is left alone. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_resume(const WsTask *task, const char *name, gboolean keeps_memory,
                           guint timeout_s, GError **error);

/* Gives a sandbox that is not paused just that long. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_sandbox_set_timeout(const WsTask *task, const char *name, guint timeout_s,
                                GError **error);
