#include "snapshots/verify.h"

#include "snapshots/commit/objects.h"
#include "snapshots/failure.h"

struct WsVerifier {
    WsStore *store;
    GCancellable *cancellable;
    GHashTable *verdicts; /* by WsObjectName: NULL, or "/path/within: what is wrong" */
};

WsVerifier *
ws_verifier_new(WsStore *store, GCancellable *cancellable)
{
    return g_memdup2(&(WsVerifier){store, cancellable, ws_object_table_new(g_free)},
                     sizeof(WsVerifier));
}

void
ws_verifier_free(WsVerifier *self)
{
    g_hash_table_unref(self->verdicts);
    g_free(self);
}

static gboolean
check(const WsObjectName *name, const char *entry_name, gpointer data, GError **error)
{
    WsVerifier *self = data;
    gpointer flaw = NULL;
    if (!g_hash_table_lookup_extended(self->verdicts, name, NULL, &flaw)) {
        g_autoptr(GError) failure = NULL;
        if (!ws_object_check(self->store, name, self->cancellable, &failure))
            flaw = g_strconcat(": ", failure->message, NULL);
        else if (!ws_object_visit_parts(self->store, name, check, self, &failure))
            flaw = g_strdup(failure->message);
        g_hash_table_insert(self->verdicts, g_memdup2(name, sizeof *name), flaw);
    }
    return ws_check_cancelled(self->cancellable, error) &&
           (flaw == NULL || ws_fail(error, WS_ERROR_CORRUPT, "%s%s%s", entry_name ? "/" : "",
                                    entry_name ? entry_name : "", (const char *)flaw));
}

gboolean
ws_verifier_check(WsVerifier *self, const char *commit, GError **error)
{
    if (!ws_store_check_commit(self->store, commit, error))
        return FALSE;
    WsObjectName name = ws_object_name(OSTREE_OBJECT_TYPE_COMMIT, commit);
    if (check(&name, NULL, self, error))
        return TRUE;
    g_prefix_error(error, "%.12s", commit);
    return FALSE;
}
