#include "workspaced/core/checkpoints.h"

#include "common/error.h"
#include "common/units.h"

void
ws_checkpoint_free(WsCheckpoint *checkpoint)
{
    g_free(checkpoint->layer);
    g_free(checkpoint->message);
    g_free(checkpoint->commit);
    g_free(checkpoint->commit_error);
    g_strfreev(checkpoint->tags);
    g_free(checkpoint);
}

gboolean
ws_checkpoint_add(WsCatalog *catalog, WsRecord *record, const char *layer, const char *message,
                  GError **error)
{
    g_autoptr(GPtrArray) added = ws_catalog_select_texts(
        catalog,
        "INSERT INTO checkpoints"
        " (workspace, number, parent, layer, time, message, next_hook, is_set_up)"
        " SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3, ?4, ?5, ?6, ?7"
        "  FROM checkpoints WHERE workspace = ?1 RETURNING number",
        WS_VALUES(WS_TEXT(record->id), WS_INT(record->head), WS_TEXT(layer),
                  WS_INT(g_get_real_time()), WS_TEXT(message),
                  WS_LIFECYCLE_VALUES(record->lifecycle)),
        error);
    if (added != NULL)
        record->head = g_ascii_strtoll(added->pdata[0], NULL, 10);
    return added != NULL;
}

gboolean
ws_checkpoint_tag_head(WsCatalog *catalog, const WsRecord *record, const char *tag, GError **error)
{
    return ws_catalog_run(catalog, "REPLACE INTO tags (workspace, tag, number) VALUES (?, ?, ?)",
                          WS_VALUES(WS_TEXT(record->id), WS_TEXT(tag), WS_INT(record->head)),
                          error);
}

gboolean
ws_checkpoint_save_commit(WsCatalog *catalog, const char *workspace_id,
                          const WsCheckpoint *checkpoint, GError **error)
{
    return ws_catalog_run(catalog,
                          "UPDATE checkpoints SET commit_id = ?, commit_error = ?, bytes_read = ?"
                          " WHERE workspace = ? AND number = ?",
                          WS_VALUES(WS_TEXT(checkpoint->commit), WS_TEXT(checkpoint->commit_error),
                                    WS_INT(checkpoint->bytes_read), WS_TEXT(workspace_id),
                                    WS_INT(checkpoint->number)),
                          error);
}

static gpointer
read_checkpoint(sqlite3_stmt *row, GError **error)
{
    WsCheckpoint *checkpoint = g_new(WsCheckpoint, 1);
    *checkpoint = (WsCheckpoint){
        .number = sqlite3_column_int64(row, 0),
        .parent = sqlite3_column_int64(row, 1),
        .layer = ws_row_text(row, 2),
        .time_us = sqlite3_column_int64(row, 3),
        .message = ws_row_text(row, 4),
        .lifecycle = ws_row_lifecycle(row, 5),
        .commit = ws_row_text(row, 7),
        .commit_error = ws_row_text(row, 8),
        .bytes_read = sqlite3_column_int64(row, 9),
        .tags = ws_row_words(row, 10),
    };
    return checkpoint;
}

GPtrArray *
ws_checkpoint_list(WsCatalog *catalog, const char *workspace_id, GError **error)
{
    return ws_catalog_select(
        catalog,
        "SELECT number, parent, layer, time, message, next_hook, is_set_up, commit_id,"
        "  commit_error, bytes_read, group_concat(tag, ' ')"
        " FROM checkpoints LEFT JOIN tags USING (workspace, number)"
        " WHERE workspace = ? GROUP BY number ORDER BY number",
        WS_VALUES(WS_TEXT(workspace_id)), read_checkpoint, (GDestroyNotify)ws_checkpoint_free,
        error);
}

WsCheckpoint *
ws_checkpoints_get(const GPtrArray *checkpoints, gint64 number)
{
    for (guint i = 0; i < checkpoints->len; i++) {
        WsCheckpoint *checkpoint = checkpoints->pdata[i];
        if (checkpoint->number == number)
            return checkpoint;
    }
    return NULL;
}

WsCheckpoint *
ws_checkpoints_get_tagged(const GPtrArray *checkpoints, const char *tag)
{
    for (guint i = 0; i < checkpoints->len; i++) {
        WsCheckpoint *checkpoint = checkpoints->pdata[i];
        if (g_strv_contains((const char *const *)checkpoint->tags, tag))
            return checkpoint;
    }
    return NULL;
}

/* Times are shown in whole seconds, so the time that is shown for a checkpoint names it. */
static WsCheckpoint *
get_at(const GPtrArray *checkpoints, GDateTime *time)
{
    WsCheckpoint *found = NULL;
    for (guint i = 0; time != NULL && i < checkpoints->len; i++) {
        WsCheckpoint *checkpoint = checkpoints->pdata[i];
        if (checkpoint->time_us / G_USEC_PER_SEC <= g_date_time_to_unix(time))
            found = checkpoint;
    }
    return found;
}

WsCheckpoint *
ws_checkpoints_resolve(const GPtrArray *checkpoints, const char *name, gint64 head, GDateTime *now,
                       GError **error)
{
    WsCheckpoint *found = NULL;
    if (g_str_equal(name, "latest")) {
        found = ws_checkpoints_get(checkpoints, head);
    } else if (g_regex_match_simple("^\\d+\\z", name, G_REGEX_RAW, 0)) {
        found = ws_checkpoints_get(checkpoints, g_ascii_strtoll(name, NULL, 10));
    } else if (g_ascii_isdigit(name[0])) {
        g_autoptr(GDateTime) time = ws_time_parse(name, now);
        found = get_at(checkpoints, time);
    } else {
        found = ws_checkpoints_get_tagged(checkpoints, name);
    }
    if (found == NULL)
        ws_error_set(error, WS_ERROR_NOT_FOUND,
                     "there is no checkpoint \"%s\"; `workspace log NAME` shows all", name);
    return found;
}

gboolean
ws_checkpoints_check_tag(const GPtrArray *checkpoints, const char *tag, GError **error)
{
    static const char *const reserved[] = {WS_TAG_BASE, WS_TAG_CREATED, "latest", "now", NULL};
    if (!g_regex_match_simple("^[A-Za-z][A-Za-z0-9._-]{0,63}\\z", tag, G_REGEX_RAW, 0))
        return ws_fail(error, WS_ERROR_INVALID,
                       "\"%s\" is not a valid tag: start with a letter, and use up to 64 letters, "
                       "digits, ., - and _",
                       tag);
    if (g_strv_contains(reserved, tag))
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is reserved; choose another tag", tag);
    const WsCheckpoint *holder = ws_checkpoints_get_tagged(checkpoints, tag);
    if (holder != NULL)
        return ws_fail(error, WS_ERROR_CONFLICT,
                       "checkpoint %" G_GINT64_FORMAT " has the tag \"%s\" already; choose another",
                       holder->number, tag);
    return TRUE;
}
