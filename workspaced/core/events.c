#include "workspaced/core/events.h"

#include "workspaced/core/egress-log.h"

static const char *const names[WS_EVENT_TYPE_COUNT] = {
    [WS_EVENT_TYPE_COMMAND] = "command",       [WS_EVENT_TYPE_SSH] = "ssh",
    [WS_EVENT_TYPE_EGRESS] = "egress",         [WS_EVENT_TYPE_SECRET] = "secret",
    [WS_EVENT_TYPE_CHECKPOINT] = "checkpoint", [WS_EVENT_TYPE_HISTORY] = "history",
    [WS_EVENT_TYPE_STATE] = "state",           [WS_EVENT_TYPE_JOB] = "job",
};

const char *
ws_event_type_name(WsEventType type)
{
    return names[type];
}

WsEventType
ws_event_type_from_name(const char *name)
{
    WsEventType type = 0;
    while (type < WS_EVENT_TYPE_COUNT && g_strcmp0(name, names[type]) != 0)
        type++;
    return type;
}

gint64
ws_events_add(WsWorkspace *workspace, WsEventType type, const char *subject, const char *detail,
              gint64 checkpoint)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) ids = ws_catalog_select_texts(
        workspace->core->egress_log,
        "INSERT INTO events (workspace, type, time, subject, detail, checkpoint)"
        " VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
        WS_VALUES(WS_TEXT(workspace->id), WS_TEXT(names[type]), WS_INT(g_get_real_time()),
                  WS_TEXT(subject), WS_TEXT(detail), WS_INT(checkpoint)),
        &error);
    if (ids == NULL)
        g_warning("Cannot log an event: %s", error->message);
    return ids != NULL ? g_ascii_strtoll(ids->pdata[0], NULL, 10) : 0;
}

void
ws_events_add_head(WsWorkspace *workspace, const WsRecord *record, const WsLabel *label)
{
    ws_events_add(workspace, WS_EVENT_TYPE_CHECKPOINT, label->message, ws_cause_name(label->cause),
                  record->head);
}

void
ws_events_note(WsWorkspace *workspace, gint64 checkpoint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ws_events_add(workspace, WS_EVENT_TYPE_HISTORY, text, NULL, checkpoint);
}

void
ws_events_end_command(WsWorkspace *workspace, gint64 id, int status, gint64 duration_ms)
{
    g_autoptr(GError) error = NULL;
    if (!ws_catalog_run(workspace->core->egress_log,
                        "UPDATE events SET status = ?, duration_ms = ? WHERE id = ?",
                        WS_VALUES(WS_INT(status), WS_INT(duration_ms), WS_INT(id)), &error))
        g_warning("Cannot log the end of a command: %s", error->message);
}

static void
event_free(gpointer data)
{
    WsTimelineEvent *event = data;
    g_free(event->subject);
    g_free(event->detail);
    g_free(event);
}

static gpointer
read_event(sqlite3_stmt *row, GError **error)
{
    WsTimelineEvent event = {
        .id = sqlite3_column_int64(row, 0),
        .time_us = sqlite3_column_int64(row, 1),
        .type = ws_event_type_from_name((const char *)sqlite3_column_text(row, 2)),
        .subject = ws_row_text(row, 3),
        .detail = ws_row_text(row, 4),
        .checkpoint = sqlite3_column_int64(row, 5),
        .is_denied = sqlite3_column_int(row, 6),
        .status = sqlite3_column_int(row, 7),
        .duration_ms = sqlite3_column_int64(row, 8),
    };
    return g_memdup2(&event, sizeof event);
}

GPtrArray *
ws_events_read(WsWorkspace *workspace, const WsEventFilter *filter, GError **error)
{
    g_autoptr(GString) types = g_string_new(" ");
    for (WsEventType type = 0; type < WS_EVENT_TYPE_COUNT; type++) {
        if (filter->types & 1U << type)
            g_string_append_printf(types, "%s ", names[type]);
    }
    return ws_catalog_select(
        workspace->core->egress_log,
        "SELECT id, time, type, subject, detail, checkpoint, is_denied, status, duration_ms"
        " FROM events WHERE workspace = ? AND id > ? AND time >= ?"
        "  AND instr(?, ' ' || type || ' ') ORDER BY id",
        WS_VALUES(WS_TEXT(workspace->id), WS_INT(filter->after_id), WS_INT(filter->since_us),
                  WS_TEXT(types->str)),
        read_event, event_free, error);
}

gboolean
ws_events_purge(WsWorkspace *workspace, gint64 number, gint64 after_us, gint64 until_us,
                GError **error)
{
    return ws_catalog_run(
        workspace->core->egress_log,
        "DELETE FROM events WHERE workspace = ?1 AND CASE type"
        " WHEN 'command' THEN time <= ?3 AND (duration_ms < 0 OR time + 1000 * duration_ms > ?2)"
        " WHEN 'checkpoint' THEN checkpoint = ?4 END",
        WS_VALUES(WS_TEXT(workspace->id), WS_INT(after_us), WS_INT(until_us), WS_INT(number)),
        error);
}

void
ws_contacts_clear(WsContacts *contacts)
{
    g_strfreev(contacts->hosts);
    g_strfreev(contacts->blocked);
    g_strfreev(contacts->secrets);
}

static GStrv
select_since(WsWorkspace *workspace, const char *sql, gint64 since_us, GError **error)
{
    GPtrArray *texts =
        ws_catalog_select_texts(workspace->core->egress_log, sql,
                                WS_VALUES(WS_TEXT(workspace->id), WS_INT(since_us)), error);
    return texts != NULL ? (GStrv)g_ptr_array_free(texts, FALSE) : NULL;
}

/* A connection that is still open counts, however long ago it began. */
#define CONTACTS_SINCE                                                                             \
    "(SELECT target, secrets FROM contacts WHERE workspace = ?1 AND time >= ?2"                    \
    " UNION SELECT " WS_TARGET_OF(                                                                 \
        "connections") ", coalesce(secrets, '') FROM connections"                                  \
                       "  WHERE workspace = ?1 AND is_allowed AND duration_ms < 0)"

gboolean
ws_events_contacts(WsWorkspace *workspace, gint64 since_us, WsContacts *out_contacts,
                   GError **error)
{
    static const char hosts[] = "SELECT DISTINCT target FROM " CONTACTS_SINCE " ORDER BY 1";
    static const char blocked[] = "SELECT DISTINCT subject FROM events"
                                  " WHERE workspace = ?1 AND is_denied AND time >= ?2 ORDER BY 1";
    static const char secrets[] =
        "SELECT DISTINCT value FROM " CONTACTS_SINCE
        ", json_each('[' || replace(json_quote(secrets), ' ', '\",\"') || ']')"
        " WHERE value <> '' ORDER BY 1";
    return (out_contacts->hosts = select_since(workspace, hosts, since_us, error)) != NULL &&
           (out_contacts->blocked = select_since(workspace, blocked, since_us, error)) != NULL &&
           (out_contacts->secrets = select_since(workspace, secrets, since_us, error)) != NULL;
}
