#include "workspaced/core/garbage.h"

#include "snapshots/census.h"
#include "workspaced/build/caches.h"
#include "workspaced/core/editions.h"
#include "workspaced/core/layers.h"
#include "workspaced/core/refs.h"

#define IMAGES_PREFIX "images/"

typedef struct {
    WsCore *core;
    WsCensus *census;
    gboolean drops_images;
    GHashTable *needed;  /* the commits */
    GPtrArray *obsolete; /* the refs */
} Collector;

static void
collector_clear(Collector *self)
{
    ws_census_free(self->census);
    g_hash_table_unref(self->needed);
    g_ptr_array_unref(self->obsolete);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Collector, collector_clear)

static gboolean
need(Collector *self, const char *commit, GError **error)
{
    return !g_hash_table_add(self->needed, g_strdup(commit)) ||
           ws_census_add(self->census, commit, WS_OWNER_FIRST, WS_OWNER_FIRST, error);
}

/* One statement, so that a commit that moves from a row to a pin is seen in one or the other. */
static gboolean
mark_catalog(Collector *self, GError **error)
{
    g_autoptr(GPtrArray) commits = ws_catalog_select_texts(
        self->core->catalog,
        "SELECT * FROM (SELECT commit_id AS id FROM checkpoints UNION SELECT id FROM pins"
        " UNION SELECT image ->> 'commit' FROM all_editions) WHERE length(id) = 64",
        NULL, error);
    for (guint i = 0; commits != NULL && i < commits->len; i++) {
        if (!need(self, commits->pdata[i], error))
            return FALSE;
    }
    return commits != NULL;
}

static gboolean
is_obsolete(const Collector *self, GHashTable *expected, const char *ref, const char *commit)
{
    if (g_str_has_prefix(ref, WS_REFS_PREFIX))
        return g_strcmp0(g_hash_table_lookup(expected, ref), commit) != 0;
    return self->drops_images && g_str_has_prefix(ref, IMAGES_PREFIX) &&
           !g_hash_table_contains(self->needed, commit);
}

static gboolean
mark(Collector *self, GError **error)
{
    g_autoptr(GHashTable) refs = ws_store_list_refs(self->core->store, error);
    g_autoptr(GHashTable) expected =
        refs == NULL ? NULL : ws_refs_expected(self->core->catalog, NULL, error);
    if (expected == NULL || !mark_catalog(self, error))
        return FALSE;
    g_ptr_array_set_size(self->obsolete, 0);
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (gpointer ref, commit; g_hash_table_iter_next(&each, &ref, &commit);) {
        if (is_obsolete(self, expected, ref, commit))
            g_ptr_array_add(self->obsolete, g_strdup(ref));
        else if (!need(self, commit, error))
            return FALSE;
    }
    return TRUE;
}

/* No ref and no layer may name a commit that is about to go. */
static gboolean
forget_unneeded(Collector *self, GError **error)
{
    WsCatalog *catalog = self->core->catalog;
    for (guint i = 0; i < self->obsolete->len; i++) {
        if (!ws_store_remove_refs(self->core->store, self->obsolete->pdata[i], error))
            return FALSE;
    }
    g_autoptr(WsCatalogChange) transaction = ws_catalog_begin(catalog, error);
    g_autoptr(GPtrArray) commits =
        transaction == NULL ? NULL : ws_layers_list_commits(catalog, error);
    for (guint i = 0; commits != NULL && i < commits->len; i++) {
        if (!g_hash_table_contains(self->needed, commits->pdata[i]) &&
            !ws_layers_forget_commit(catalog, commits->pdata[i], error))
            return FALSE;
    }
    return commits != NULL && ws_catalog_commit(transaction, error);
}

gboolean
ws_garbage_collect(const WsTask *task, gboolean drops_images, guint64 *freed, GError **error)
{
    WsCore *core = task->core;
    g_autoptr(WsShutOut) no_builds =
        drops_images ? ws_holds_close(&core->image_holds, task->cancellable, error) : NULL;
    if (drops_images && no_builds == NULL)
        return FALSE;
    if (drops_images)
        *freed += ws_caches_drop();
    g_autoptr(WsTicket) ticket =
        ws_queue_enter(&core->collections, WS_PLACE_FIRM, task->cancellable, error);
    g_auto(Collector) self = {core, ws_census_new(core->store, task->cancellable), drops_images,
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_ptr_array_new_with_free_func(g_free)};
    ws_progress_step(task->progress, "Looking for what nothing needs");
    /* The first pass does nearly all of the reading, while commits go on. */
    if (ticket == NULL || !ws_editions_collect(core->catalog, error) || !mark(&self, error))
        return FALSE;
    g_autoptr(WsShutOut) shut_out = ws_holds_close(&core->holds, task->cancellable, error);
    return shut_out != NULL && mark(&self, error) && forget_unneeded(&self, error) &&
           ws_census_sweep(self.census, freed, error) &&
           ws_layers_collect(core->catalog, freed, error);
}
