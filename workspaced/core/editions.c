#include "workspaced/core/editions.h"

#include "common/error.h"
#include "workspaced/core/provision.h"

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) held = (a);                                                                  \
        (a) = (b);                                                                                 \
        (b) = held;                                                                                \
    } while (0)

void
ws_edition_swap(WsRecord *record, WsRecord *other)
{
    SWAP(record->edition, other->edition);
    SWAP(record->order->config_path, other->order->config_path);
    SWAP(record->order->config_text, other->order->config_text);
    SWAP(record->order->image, other->order->image);
    SWAP(record->plan, other->plan);
    SWAP(record->image, other->image);
    SWAP(record->source_alias, other->source_alias);
}

static gboolean
has_same_env(const WsOrder *a, const WsOrder *b)
{
    static const char *const none[] = {NULL};
    return g_strv_equal(a->env != NULL ? (const char *const *)a->env : none,
                        b->env != NULL ? (const char *const *)b->env : none);
}

/* A fork may have been given more variables than its origin had. */
static gboolean
take(WsStore *store, WsRecord *record, WsRecord *shelved, GError **error)
{
    ws_edition_swap(record, shelved);
    if (has_same_env(record->order, shelved->order))
        return TRUE;
    WsPlan *plan = ws_provision_replan(store, record, record->order, error);
    if (plan == NULL)
        return FALSE;
    ws_plan_free(record->plan);
    record->plan = plan;
    return TRUE;
}

WsRecord *
ws_edition_load(WsCore *core, const char *workspace_id, gint64 edition, GError **error)
{
    g_autoptr(WsRecord) record = ws_record_load(core->catalog, workspace_id, error);
    if (record == NULL || record->edition == edition)
        return g_steal_pointer(&record);
    g_autoptr(GPtrArray) shelf = ws_record_list_shelved(core->catalog, workspace_id, error);
    for (guint i = 0; shelf != NULL && i < shelf->len; i++) {
        WsRecord *shelved = shelf->pdata[i];
        if (shelved->edition == edition)
            return take(core->store, record, shelved, error) ? g_steal_pointer(&record) : NULL;
    }
    return shelf == NULL ? NULL
                         : ws_fail_null(error, WS_ERROR_NOT_FOUND,
                                        "the config that the checkpoint was made with is gone");
}

gboolean
ws_edition_shelve(WsCatalog *catalog, const char *workspace_id, const WsRecord *record,
                  GError **error)
{
    g_autoptr(json_object) order = ws_order_to_json(record->order);
    g_autoptr(json_object) facts = ws_record_describe_image(record->image);
    g_autofree char *request = ws_json_format(order, FALSE);
    g_autofree char *plan = ws_plan_to_json(record->plan);
    g_autofree char *image = ws_json_format(facts, FALSE);
    return ws_catalog_run(catalog, "REPLACE INTO editions VALUES (?, ?, ?, ?, ?, ?)",
                          WS_VALUES(WS_TEXT(workspace_id), WS_INT(record->edition),
                                    WS_TEXT(request), WS_TEXT(plan), WS_TEXT(image),
                                    WS_TEXT(record->source_alias)),
                          error);
}

gboolean
ws_editions_inherit(WsCatalog *catalog, const WsRecord *fork, GError **error)
{
    return ws_catalog_run(
        catalog,
        "INSERT INTO editions SELECT ?1, edition, request, plan, image, source_alias"
        " FROM all_editions WHERE workspace = ?2 AND edition IN"
        " (SELECT edition FROM checkpoints WHERE workspace = ?1)",
        WS_VALUES(WS_TEXT(fork->id), WS_TEXT(fork->origin_id)), error);
}

gboolean
ws_editions_collect(WsCatalog *catalog, GError **error)
{
    return ws_catalog_run(catalog,
                          "DELETE FROM editions WHERE (workspace, edition) NOT IN"
                          " (SELECT workspace, edition FROM checkpoints)",
                          NULL, error);
}
