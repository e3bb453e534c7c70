#include "workspaced/core/egress-log.h"
#include "workspaced/metrics.h"

#define EVENTS_KEPT G_STRINGIFY(WS_EVENTS_KEPT)
#define NEW_TARGET WS_TARGET_OF("new")
#define SAME_KIND "workspace = new.workspace AND type = new.type AND is_denied = new.is_denied"
#define NOTE_SECRETS(before)                                                                       \
    "  INSERT INTO events (workspace, type, time, subject, detail)"                                \
    "    SELECT new.workspace, 'secret', new.time, new.secrets, " NEW_TARGET                       \
    "    WHERE new.secrets <> '' AND new.secrets IS NOT " before ";"
#define NOTE_CONTACT                                                                               \
    "  INSERT INTO contacts SELECT new.workspace, " NEW_TARGET ", coalesce(new.secrets, ''),"      \
    "    (SELECT coalesce(max(number), 0) + 1 FROM contacts WHERE workspace = new.workspace),"     \
    "    new.time + 1000 * max(new.duration_ms, 0) WHERE new.is_allowed"                           \
    "    ON CONFLICT DO UPDATE SET time = max(time, excluded.time);"

/* `number` counts within a workspace and a verdict, which makes dropping the oldest cheap. */
static const char *const migrations[] = {
    "CREATE TABLE connections ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  workspace TEXT NOT NULL,"
    "  is_allowed INTEGER NOT NULL,"
    "  number INTEGER NOT NULL,"
    "  time INTEGER NOT NULL,"
    "  host TEXT NOT NULL,"
    "  port INTEGER NOT NULL,"
    "  rule TEXT, reason TEXT, fix TEXT, address TEXT, failure TEXT, secrets TEXT,"
    "  sent INTEGER NOT NULL,"
    "  received INTEGER NOT NULL,"
    "  duration_ms INTEGER NOT NULL"
    ") STRICT;"
    "CREATE INDEX connections_by_number ON connections (workspace, is_allowed, number);"
    "CREATE TRIGGER drop_oldest AFTER INSERT ON connections BEGIN"
    "  DELETE FROM connections WHERE workspace = new.workspace AND is_allowed = new.is_allowed"
    "    AND number <= new.number - " G_STRINGIFY(WS_EGRESS_LOG_KEPT) ";"
                                                                      "END;",

    "CREATE TABLE events ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  workspace TEXT NOT NULL,"
    "  type TEXT NOT NULL,"
    "  is_denied INTEGER NOT NULL DEFAULT 0,"
    "  number INTEGER NOT NULL DEFAULT 0,"
    "  time INTEGER NOT NULL,"
    "  subject TEXT NOT NULL,"
    "  detail TEXT,"
    "  checkpoint INTEGER NOT NULL DEFAULT 0,"
    "  status INTEGER NOT NULL DEFAULT -1,"
    "  duration_ms INTEGER NOT NULL DEFAULT -1"
    ") STRICT;"
    "CREATE INDEX events_by_number ON events (workspace, type, is_denied, number);"
    "CREATE INDEX events_by_workspace ON events (workspace);"
    "CREATE TRIGGER drop_oldest_event AFTER INSERT ON events BEGIN"
    "  UPDATE events SET number = 1 + (SELECT max(number) FROM events WHERE " SAME_KIND ")"
    "    WHERE id = new.id;"
    "  DELETE FROM events WHERE " SAME_KIND
    "    AND number <= (SELECT number FROM events WHERE id = new.id) - " EVENTS_KEPT ";"
    "END;"
    "CREATE TABLE contacts ("
    "  workspace TEXT NOT NULL,"
    "  target TEXT NOT NULL,"
    "  secrets TEXT NOT NULL,"
    "  number INTEGER NOT NULL,"
    "  time INTEGER NOT NULL,"
    "  PRIMARY KEY (workspace, target, secrets)"
    ") STRICT;"
    "CREATE INDEX contacts_by_number ON contacts (workspace, number);"
    "CREATE TRIGGER drop_oldest_contact AFTER INSERT ON contacts BEGIN"
    "  DELETE FROM contacts WHERE workspace = new.workspace AND secrets = ''"
    "    AND number <= new.number - " EVENTS_KEPT ";"
    "END;"
    "CREATE TRIGGER note_connection AFTER INSERT ON connections BEGIN"
    "  INSERT INTO events (workspace, type, is_denied, time, subject, detail)"
    "    VALUES (new.workspace, 'egress', NOT new.is_allowed, new.time, " NEW_TARGET ","
    "      coalesce(new.rule, new.reason));" NOTE_SECRETS("NULL") NOTE_CONTACT
    "END;"
    "CREATE TRIGGER note_outcome AFTER UPDATE ON connections BEGIN" NOTE_SECRETS("old.secrets")
        NOTE_CONTACT "END;"
                     /* The connections so far pass through the triggers. */
                     "CREATE TEMP TABLE earlier AS SELECT * FROM connections;"
                     "DELETE FROM connections;"
                     "INSERT INTO connections SELECT * FROM earlier ORDER BY id;"
                     "DROP TABLE earlier;",
    NULL,
};

#define OUTCOME "rule, reason, fix, address, failure, secrets, sent, received, duration_ms"

WsCatalog *
ws_egress_log_open(const char *path, GError **error)
{
    /* A connection that an earlier daemon left open ended with it, which was no later than now. */
    g_autoptr(WsCatalog) log = ws_database_open(path, migrations, FALSE, error);
    return log != NULL &&
                   ws_catalog_run(log,
                                  "UPDATE connections SET duration_ms = max(? - time, 0) / 1000,"
                                  " failure = 'the daemon ended' WHERE duration_ms < 0",
                                  WS_VALUES(WS_INT(g_get_real_time())), error)
               ? g_steal_pointer(&log)
               : NULL;
}

/* A connection that was denied after it had carried something stays among the allowed. */
void
ws_egress_log_write(const char *workspace_id, WsDecision *decision, gpointer log)
{
    const WsRuling *ruling = &decision->ruling;
    if (decision->id == 0)
        ws_metrics_count(WS_METRIC_EGRESS, WS_LABELS(ruling->rule != NULL ? "allowed" : "denied"));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) ids = ws_catalog_select_texts(
        log,
        "INSERT INTO connections (id, workspace, is_allowed, number, time, host, port, " OUTCOME ")"
        " SELECT nullif(?1, 0), ?2, ?3, coalesce(max(number), 0) + 1, ?4, ?5, ?6,"
        "   ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15"
        "  FROM connections WHERE workspace = ?2 AND is_allowed = ?3"
        " ON CONFLICT DO UPDATE SET (" OUTCOME
        ") = (?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15) RETURNING id",
        WS_VALUES(WS_INT(decision->id), WS_TEXT(workspace_id),
                  WS_INT(ruling->rule != NULL || decision->id != 0), WS_INT(decision->time_us),
                  WS_TEXT(decision->target->host), WS_INT(decision->target->port),
                  WS_TEXT(ruling->rule), WS_TEXT(ruling->reason), WS_TEXT(ruling->fix),
                  WS_TEXT(decision->address), WS_TEXT(decision->failure),
                  WS_TEXT(decision->secrets), WS_INT(decision->sent), WS_INT(decision->received),
                  WS_INT(decision->duration_ms)),
        &error);
    if (ids != NULL)
        decision->id = g_ascii_strtoll(ids->pdata[0], NULL, 10);
    else
        g_warning("Cannot log a connection: %s", error->message);
}

static void
decision_free(gpointer decision)
{
    ws_decision_clear(decision);
    g_free(decision);
}

static gpointer
read_decision(sqlite3_stmt *row, GError **error)
{
    g_autofree char *host = ws_row_text(row, 2);
    WsTarget *target = ws_target_new(host, sqlite3_column_int(row, 3), error);
    if (target == NULL)
        return NULL;
    WsDecision decision = {
        .id = sqlite3_column_int64(row, 0),
        .time_us = sqlite3_column_int64(row, 1),
        .target = target,
        .ruling = {ws_row_text(row, 4), ws_row_text(row, 5), ws_row_text(row, 6)},
        .address = ws_row_text(row, 7),
        .failure = ws_row_text(row, 8),
        .secrets = ws_row_text(row, 9),
        .sent = sqlite3_column_int64(row, 10),
        .received = sqlite3_column_int64(row, 11),
        .duration_ms = sqlite3_column_int64(row, 12),
    };
    return g_memdup2(&decision, sizeof decision);
}

GPtrArray *
ws_egress_log_read(WsCatalog *log, const char *workspace_id, guint count, GError **error)
{
    return ws_catalog_select(
        log,
        "SELECT * FROM (SELECT id, time, host, port, " OUTCOME " FROM connections"
        "  WHERE workspace = ? ORDER BY time DESC, id DESC LIMIT ?) ORDER BY time, id",
        WS_VALUES(WS_TEXT(workspace_id), WS_INT(count)), read_decision, decision_free, error);
}

gboolean
ws_egress_log_forget(WsCatalog *log, const char *workspace_id, GError **error)
{
    const WsValue *id = WS_VALUES(WS_TEXT(workspace_id));
    return ws_catalog_run(log, "DELETE FROM connections WHERE workspace = ?", id, error) &&
           ws_catalog_run(log, "DELETE FROM events WHERE workspace = ?", id, error) &&
           ws_catalog_run(log, "DELETE FROM contacts WHERE workspace = ?", id, error);
}
