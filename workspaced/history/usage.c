#include "workspaced/history/usage.h"

#include "common/files.h"
#include "common/places.h"
#include "snapshots/census.h"
#include "workspaced/core/checkpoints.h"
#include "workspaced/core/layers.h"
#include "workspaced/core/ram.h"
#include "workspaced/core/refs.h"

enum {
    OWNER_IMAGES = WS_OWNER_FIRST,
    OWNER_WORKSPACES, /* the first of them; after the last come the images that none uses */
};

typedef struct {
    WsCore *core;
    GPtrArray *records;
    WsCensus *census;
    guint owner_count;
    guint64 *objects; /* these two are bytes, by owner */
    guint64 *layers;
} Meter;

static void
meter_clear(Meter *meter)
{
    ws_census_free(meter->census);
    g_free(meter->objects);
    g_free(meter->layers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Meter, meter_clear)

void
ws_usage_clear(WsUsage *usage)
{
    for (guint i = 0; usage->workspaces != NULL && i < usage->workspaces->len; i++)
        g_free(g_array_index(usage->workspaces, WsWorkspaceUsage, i).name);
    g_clear_pointer(&usage->workspaces, g_array_unref);
}

static gboolean
add_history(Meter *meter, guint index, WsUsage *usage, GError **error)
{
    const WsRecord *record = meter->records->pdata[index];
    g_autoptr(GPtrArray) checkpoints = ws_checkpoint_list(meter->core->catalog, record->id, error);
    if (checkpoints == NULL)
        return FALSE;
    WsWorkspaceUsage row = {g_strdup(record->name), checkpoints->len, 0, 0};
    g_array_append_val(usage->workspaces, row);
    for (guint i = 0; i < checkpoints->len; i++) {
        const char *commit = ((const WsCheckpoint *)checkpoints->pdata[i])->commit;
        if (commit != NULL && !ws_census_add(meter->census, commit, OWNER_WORKSPACES + index,
                                             OWNER_WORKSPACES, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
add_other_refs(Meter *meter, GError **error)
{
    guint owner = meter->owner_count - 1;
    g_autoptr(GHashTable) refs = ws_store_list_refs(meter->core->store, error);
    if (refs == NULL)
        return FALSE;
    GHashTableIter each;
    g_hash_table_iter_init(&each, refs);
    for (gpointer ref, commit; g_hash_table_iter_next(&each, &ref, &commit);) {
        if (!g_str_has_prefix(ref, WS_REFS_PREFIX) &&
            !ws_census_add(meter->census, commit, owner, owner, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
measure_objects(Meter *meter, WsUsage *usage, GError **error)
{
    for (guint i = 0; i < meter->records->len; i++) {
        const WsImage *image = ((const WsRecord *)meter->records->pdata[i])->image;
        if (image != NULL &&
            !ws_census_add(meter->census, image->commit, OWNER_IMAGES, OWNER_IMAGES, error))
            return FALSE;
    }
    for (guint i = 0; i < meter->records->len; i++) {
        if (!add_history(meter, i, usage, error))
            return FALSE;
    }
    return add_other_refs(meter, error) && ws_census_measure(meter->census, meter->objects, error);
}

static guint
owner_of(const Meter *meter, const WsLayerUse *use)
{
    if (use->is_image)
        return use->is_image_used ? OWNER_IMAGES : meter->owner_count - 1;
    for (guint i = 0; use->user_count == 1 && i < meter->records->len; i++) {
        if (g_str_equal(use->user, ((const WsRecord *)meter->records->pdata[i])->id))
            return OWNER_WORKSPACES + i;
    }
    return use->user_count == 0 ? WS_OWNER_NOBODY : WS_OWNER_SEVERAL;
}

static gboolean
measure_layers(Meter *meter, GError **error)
{
    g_autoptr(GPtrArray) uses = ws_layers_list_uses(meter->core->catalog, error);
    for (guint i = 0; uses != NULL && i < uses->len; i++) {
        const WsLayerUse *use = uses->pdata[i];
        g_autofree char *path = ws_layer_path(use->id);
        meter->layers[owner_of(meter, use)] += ws_space_of(path);
    }
    return uses != NULL;
}

static void
sum_up(const Meter *meter, WsUsage *usage)
{
    guint64 *const parts[] = {[WS_OWNER_NOBODY] = &usage->reclaimable,
                              [WS_OWNER_SEVERAL] = &usage->shared,
                              [OWNER_IMAGES] = &usage->images};
    for (guint owner = 0; owner < meter->owner_count; owner++) {
        guint64 bytes = meter->objects[owner] + meter->layers[owner];
        usage->total += bytes;
        if (owner < OWNER_WORKSPACES) {
            *parts[owner] = bytes;
        } else if (owner == meter->owner_count - 1) {
            usage->unused_images = bytes;
        } else {
            WsWorkspaceUsage *row =
                &g_array_index(usage->workspaces, WsWorkspaceUsage, owner - OWNER_WORKSPACES);
            row->history = meter->objects[owner];
            row->layers = meter->layers[owner];
        }
    }
    g_autofree char *ram = ws_ram_path(NULL);
    usage->ram = ws_space_of(ram);
    usage->total += usage->ram;
    g_autofree char *home = ws_home_path(NULL);
    g_autofree char *within = g_strconcat(home, "/.", NULL);
    guint64 on_disk = ws_space_of(within);
    usage->other = on_disk - MIN(on_disk, usage->total);
    usage->total += usage->other;
}

gboolean
ws_usage_measure(const WsTask *task, WsUsage *out_usage, GError **error)
{
    WsCore *core = task->core;
    out_usage->workspaces = g_array_new(FALSE, FALSE, sizeof(WsWorkspaceUsage));
    g_autoptr(WsTicket) no_collection =
        ws_queue_enter(&core->collections, WS_PLACE_FIRM, task->cancellable, error);
    g_autoptr(GPtrArray) records =
        no_collection == NULL ? NULL : ws_record_list(core->catalog, error);
    if (records == NULL)
        return FALSE;
    guint count = OWNER_WORKSPACES + records->len + 1;
    g_auto(Meter) meter = {core,
                           records,
                           ws_census_new(core->store, task->cancellable),
                           count,
                           g_new0(guint64, count),
                           g_new0(guint64, count)};
    if (!measure_objects(&meter, out_usage, error) || !measure_layers(&meter, error))
        return FALSE;
    sum_up(&meter, out_usage);
    return TRUE;
}
