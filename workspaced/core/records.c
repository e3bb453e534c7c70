#include "workspaced/core/records.h"

#include <string.h>

#include "common/error.h"

#define COLUMNS                                                                                    \
    "id, name, created, request, plan, image, source_alias, state, failure, next_hook, "           \
    "is_set_up, accelerator, top_layer, head, last_number, quiet_size, origin_id, origin_name, "   \
    "origin_number, edition, ram"
#define PARAMETERS                                                                                 \
    "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, "  \
    "?21"

WsRecord *
ws_record_new(const char *name)
{
    return ws_record_new_with_id(name, NULL);
}

WsRecord *
ws_record_new_with_id(const char *name, const char *id)
{
    WsRecord record = {.id = id != NULL ? g_strdup(id) : g_uuid_string_random(),
                       .name = g_strdup(name),
                       .owner = ws_name_owner(name),
                       .created = g_get_real_time() / G_USEC_PER_SEC,
                       .state = WS_STATE_CREATING,
                       .lifecycle.next_hook = WS_HOOK_ON_CREATE};
    return g_memdup2(&record, sizeof record);
}

void
ws_record_free(WsRecord *record)
{
    g_free(record->id);
    g_free(record->name);
    g_free(record->owner);
    g_clear_pointer(&record->order, ws_order_free);
    g_clear_pointer(&record->plan, ws_plan_free);
    g_clear_pointer(&record->image, ws_image_free);
    g_free(record->source_alias);
    g_clear_pointer(&record->service_images, g_ptr_array_unref);
    g_free(record->failure);
    g_free(record->accelerator);
    g_free(record->top_layer);
    g_free(record->ram);
    g_free(record->origin_id);
    g_free(record->origin_name);
    g_free(record);
}

json_object *
ws_record_describe_image(const WsImage *image)
{
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "digest", image->digest);
    ws_json_set_string(object, "commit", image->commit);
    ws_json_set_string(object, "user", image->user);
    ws_json_set_strv(object, "env", (const char *const *)image->env);
    ws_json_set_string(object, "metadata", image->metadata);
    if (image->entrypoint != NULL)
        ws_json_set_strv(object, "entrypoint", (const char *const *)image->entrypoint);
    if (image->command != NULL)
        ws_json_set_strv(object, "command", (const char *const *)image->command);
    ws_json_set_string(object, "folder", image->folder);
    return object;
}

WsImage *
ws_record_read_image(WsJsonReader *reader)
{
    WsImage *image = g_new0(WsImage, 1);
    image->digest = ws_json_read_string(reader, "digest");
    image->commit = ws_json_read_string(reader, "commit");
    image->user = ws_json_read_string(reader, "user");
    image->env = ws_json_read_strv(reader, "env");
    image->metadata = ws_json_read_string(reader, "metadata");
    image->entrypoint = ws_json_read_strv(reader, "entrypoint");
    image->command = ws_json_read_strv(reader, "command");
    image->folder = ws_json_read_string(reader, "folder");
    return image;
}

static gpointer
read_image(WsJsonReader *reader)
{
    return ws_record_read_image(reader);
}

static gpointer
read_order(WsJsonReader *reader)
{
    return ws_order_read(reader);
}

/* Leaves *@out_value alone if the column is NULL. The caller frees it even after a failure. */
static gboolean
read_json_column(sqlite3_stmt *row, int column, gpointer (*read)(WsJsonReader *reader),
                 gpointer *out_value, GError **error)
{
    g_autofree char *text = ws_row_text(row, column);
    if (text == NULL)
        return TRUE;
    g_autoptr(json_object) object = ws_json_parse(text, strlen(text), error);
    if (object == NULL)
        return FALSE;
    g_auto(WsJsonReader) reader = ws_json_reader(object);
    *out_value = read(&reader);
    return ws_json_reader_finish(&reader, error);
}

WsLifecycle
ws_lifecycle_of(const char *next_hook, gboolean is_set_up)
{
    WsLifecycle lifecycle = {0, is_set_up};
    while (lifecycle.next_hook < WS_HOOK_COUNT &&
           g_strcmp0(next_hook, ws_hook_name(lifecycle.next_hook)) != 0)
        lifecycle.next_hook++;
    return lifecycle;
}

WsLifecycle
ws_row_lifecycle(sqlite3_stmt *row, int first_column)
{
    return ws_lifecycle_of((const char *)sqlite3_column_text(row, first_column),
                           sqlite3_column_int(row, first_column + 1));
}

static gpointer
read_record(sqlite3_stmt *row, GError **error)
{
    g_autofree char *plan = ws_row_text(row, 4);
    g_autofree char *state = ws_row_text(row, 7);
    g_autoptr(WsRecord) record = g_new(WsRecord, 1);
    *record = (WsRecord){
        .id = ws_row_text(row, 0),
        .name = ws_row_text(row, 1),
        .created = sqlite3_column_int64(row, 2),
        .source_alias = ws_row_text(row, 6),
        .state = ws_state_from_name(state),
        .failure = ws_row_text(row, 8),
        .lifecycle = ws_row_lifecycle(row, 9),
        .accelerator = ws_row_text(row, 11),
        .top_layer = ws_row_text(row, 12),
        .head = sqlite3_column_int64(row, 13),
        .last_number = sqlite3_column_int64(row, 14),
        .quiet_size = sqlite3_column_int64(row, 15),
        .origin_id = ws_row_text(row, 16),
        .origin_name = ws_row_text(row, 17),
        .origin_number = sqlite3_column_int64(row, 18),
        .edition = sqlite3_column_int64(row, 19),
        .ram = ws_row_text(row, 20),
    };
    record->owner = ws_name_owner(record->name);
    if ((record->state < WS_STATE_COUNT || ws_fail(error, WS_ERROR_CORRUPT, "unknown state")) &&
        read_json_column(row, 3, read_order, (gpointer *)&record->order, error) &&
        read_json_column(row, 5, read_image, (gpointer *)&record->image, error) &&
        (record->plan = ws_plan_from_json(plan, error)) != NULL)
        return g_steal_pointer(&record);
    g_prefix_error(error, "the catalog's record of %s: ", record->name);
    return NULL;
}

gboolean
ws_record_save(WsCatalog *catalog, const WsRecord *record, GError **error)
{
    g_autoptr(json_object) order = ws_order_to_json(record->order);
    g_autofree char *request = ws_json_format(order, FALSE);
    g_autofree char *plan = ws_plan_to_json(record->plan);
    g_autoptr(json_object) facts =
        record->image != NULL ? ws_record_describe_image(record->image) : NULL;
    g_autofree char *image = facts != NULL ? ws_json_format(facts, FALSE) : NULL;
    return ws_catalog_run(
        catalog,
        "INSERT INTO workspaces (" COLUMNS ")"
        " VALUES (" PARAMETERS ")"
        " ON CONFLICT (id) DO UPDATE SET (" COLUMNS ")"
        " = (" PARAMETERS ")",
        WS_VALUES(WS_TEXT(record->id), WS_TEXT(record->name), WS_INT(record->created),
                  WS_TEXT(request), WS_TEXT(plan), WS_TEXT(image), WS_TEXT(record->source_alias),
                  WS_TEXT(ws_state_name(record->state)), WS_TEXT(record->failure),
                  WS_LIFECYCLE_VALUES(record->lifecycle), WS_TEXT(record->accelerator),
                  WS_TEXT(record->top_layer), WS_INT(record->head), WS_INT(record->last_number),
                  WS_INT(record->quiet_size), WS_TEXT(record->origin_id),
                  WS_TEXT(record->origin_name), WS_INT(record->origin_number),
                  WS_INT(record->edition), WS_TEXT(record->ram)),
        error);
}

static GPtrArray *
select_records(WsCatalog *catalog, const char *sql, const WsValue *values, GError **error)
{
    return ws_catalog_select(catalog, sql, values, read_record, (GDestroyNotify)ws_record_free,
                             error);
}

void
ws_record_set_missing(GError **error, const char *name)
{
    ws_error_set(error, WS_ERROR_NOT_FOUND,
                 "there is no workspace named \"%s\"; `workspace list` shows all", name);
}

WsRecord *
ws_record_find(WsCatalog *catalog, const char *name, GError **error)
{
    g_autoptr(GPtrArray) found =
        select_records(catalog, "SELECT " COLUMNS " FROM workspaces WHERE name = ?",
                       WS_VALUES(WS_TEXT(name)), error);
    if (found != NULL && found->len == 0)
        ws_record_set_missing(error, name);
    return found != NULL && found->len > 0 ? g_ptr_array_steal_index(found, 0) : NULL;
}

WsRecord *
ws_record_load(WsCatalog *catalog, const char *id, GError **error)
{
    g_autoptr(GPtrArray) found = select_records(
        catalog, "SELECT " COLUMNS " FROM workspaces WHERE id = ?", WS_VALUES(WS_TEXT(id)), error);
    if (found != NULL && found->len == 0)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "the workspace has been deleted");
    return found != NULL ? g_ptr_array_steal_index(found, 0) : NULL;
}

GPtrArray *
ws_record_list(WsCatalog *catalog, GError **error)
{
    return select_records(catalog, "SELECT " COLUMNS " FROM workspaces ORDER BY name", NULL, error);
}

GPtrArray *
ws_record_list_forks(WsCatalog *catalog, const char *id, GError **error)
{
    return select_records(catalog,
                          "SELECT " COLUMNS " FROM workspaces WHERE origin_id = ? ORDER BY name",
                          WS_VALUES(WS_TEXT(id)), error);
}

GPtrArray *
ws_record_list_shelved(WsCatalog *catalog, const char *id, GError **error)
{
    return select_records(
        catalog,
        "SELECT " COLUMNS " FROM shelved_editions JOIN"
        " (SELECT id, name, created, state, failure, next_hook, is_set_up, accelerator,"
        "  top_layer, head, last_number, quiet_size, origin_id, origin_name,"
        "  origin_number, ram FROM workspaces) ON id = workspace"
        " WHERE id = ? ORDER BY edition",
        WS_VALUES(WS_TEXT(id)), error);
}

gboolean
ws_record_delete(WsCatalog *catalog, const char *id, GError **error)
{
    return ws_catalog_run(catalog, "DELETE FROM workspaces WHERE id = ?", WS_VALUES(WS_TEXT(id)),
                          error);
}
