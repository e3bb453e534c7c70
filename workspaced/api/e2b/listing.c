/* Lists of sandboxes and snapshots, a page at a time. Other workspaces are not in them, since
 * programs clean up by killing all that they find. */
#include <string.h>

#include "common/error.h"
#include "workspaced/api/e2b/describe.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/core/operations.h"

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 10000

typedef struct {
    const WsRecord *record;
    WsSandbox *sandbox;
    char *key; /* sorts by age; the last of a page is the token for the next */
} Item;

typedef struct {
    gboolean are_snapshots;
    const char *template; /* any of these may be NULL */
    const char *alias;
    const char *states;
    GHashTable *metadata;
    gint64 after_ms;
} Filter;

static void
item_clear(gpointer data)
{
    const Item *item = data;
    ws_sandbox_free(item->sandbox);
    g_free(item->key);
}

static gboolean
has_pair(GStrv pairs, const char *key, const char *value)
{
    for (; pairs != NULL && *pairs != NULL; pairs += 2) {
        if (g_strcmp0(pairs[0], key) == 0)
            return g_strcmp0(pairs[1], value) == 0;
    }
    return FALSE;
}

/* The SDKs escape each key and value once more than a query needs. */
static gboolean
is_missing(gpointer escaped_key, gpointer escaped_value, gpointer pairs)
{
    g_autofree char *key = g_uri_unescape_string(escaped_key, NULL);
    g_autofree char *value = g_uri_unescape_string(escaped_value, NULL);
    return !has_pair(pairs, key, value);
}

static gboolean
is_wanted(const Filter *filter, const WsRecord *record, const WsSandbox *sandbox)
{
    return sandbox->is_snapshot == filter->are_snapshots &&
           sandbox->created_ms >= filter->after_ms &&
           (filter->template == NULL || g_str_equal(filter->template, sandbox->template)) &&
           (filter->alias == NULL || g_strcmp0(filter->alias, sandbox->alias) == 0) &&
           (filter->states == NULL || strstr(filter->states, ws_e2b_state_of(record)) != NULL) &&
           (filter->metadata == NULL ||
            g_hash_table_find(filter->metadata, is_missing, sandbox->metadata) == NULL);
}

static gboolean
is_own(const WsCaller *caller, const WsRecord *record)
{
    return caller->only != NULL ? g_str_equal(caller->only, record->name)
                                : g_str_equal(caller->user, record->owner);
}

static GArray *
gather(const WsE2bCall *call, const GPtrArray *records, const Filter *filter, GError **error)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
    g_array_set_clear_func(items, item_clear);
    for (guint i = 0; i < records->len; i++) {
        const WsRecord *record = records->pdata[i];
        g_autoptr(WsSandbox) sandbox = NULL;
        if (is_own(call->caller, record) &&
            !ws_sandbox_load(call->api->core->catalog, record->id, &sandbox, error))
            return NULL;
        if (sandbox == NULL || !is_wanted(filter, record, sandbox))
            continue;
        char *key = g_strdup_printf("%015" G_GINT64_FORMAT "-%s", sandbox->created_ms, record->id);
        g_array_append_vals(items, &(Item){record, g_steal_pointer(&sandbox), key}, 1);
    }
    return g_steal_pointer(&items);
}

static int
oldest_first(gconstpointer first, gconstpointer second)
{
    return strcmp(((const Item *)first)->key, ((const Item *)second)->key);
}

static int
newest_first(gconstpointer item, gconstpointer other)
{
    return oldest_first(other, item);
}

static gboolean
list(WsE2bCall *call, const Filter *filter, GError **error)
{
    const char *token = ws_dialogue_parameter(call->dialogue, "nextToken");
    const char *count = ws_dialogue_parameter(call->dialogue, "limit");
    GCompareFunc compare = g_strcmp0(ws_dialogue_parameter(call->dialogue, "order"), "asc") == 0
                               ? oldest_first
                               : newest_first;
    guint64 limit = DEFAULT_LIMIT;
    if (count != NULL && !g_ascii_string_to_unsigned(count, 10, 1, MAX_LIMIT, &limit, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "\"limit\" must be from 1 to %d", MAX_LIMIT);
    g_autoptr(GPtrArray) records = ws_list(&call->task, error);
    g_autoptr(GArray) items = records != NULL ? gather(call, records, filter, error) : NULL;
    if (items == NULL)
        return FALSE;
    g_array_sort(items, compare);
    call->result = json_object_new_array();
    for (guint i = 0; i < items->len; i++) {
        const Item *item = &g_array_index(items, Item, i);
        if (token != NULL && *token != '\0' && compare(item, &(Item){.key = (char *)token}) <= 0)
            continue;
        if (json_object_array_length(call->result) == limit) {
            ws_dialogue_add_header(call->dialogue, "X-Next-Token", item[-1].key);
            break;
        }
        json_object_array_add(call->result, (filter->are_snapshots ? ws_e2b_describe_snapshot
                                                                   : ws_e2b_describe_sandbox)(
                                                call, item->record, item->sandbox));
    }
    return TRUE;
}

/* NULL for one that is empty too. */
static const char *
get_stated(const WsE2bCall *call, const char *name)
{
    const char *value = ws_dialogue_parameter(call->dialogue, name);
    return value != NULL && *value != '\0' ? value : NULL;
}

gboolean
ws_e2b_list(WsE2bCall *call, GError **error)
{
    const char *query = get_stated(call, "metadata");
    const char *after = get_stated(call, "startedAfter");
    g_autoptr(GHashTable) metadata =
        query != NULL ? g_uri_parse_params(query, -1, "&", G_URI_PARAMS_WWW_FORM, NULL) : NULL;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = after != NULL ? g_date_time_new_from_iso8601(after, utc) : NULL;
    if (query != NULL && metadata == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "\"metadata\" must be a query such as a=1&b=2");
    if (after != NULL && time == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "\"startedAfter\" must be a time as in RFC 3339");
    Filter filter = {
        .template = get_stated(call, "template"),
        .states = get_stated(call, "state"),
        .metadata = metadata,
        .after_ms = time == NULL ? 0
                                 : g_date_time_to_unix(time) * 1000 +
                                       g_date_time_get_microsecond(time) / 1000,
    };
    return list(call, &filter, error);
}

gboolean
ws_e2b_list_snapshots(WsE2bCall *call, GError **error)
{
    return list(call,
                &(Filter){TRUE, get_stated(call, "sandboxID"), .alias = get_stated(call, "name")},
                error);
}
