/* Each decision on a connection, and the timeline of events.h. It is a database of its own, which
 * is not synced: a workspace that opens connections without pause must not hold up the catalog. */
#pragma once
#include "workspaced/core/catalog.h"
#include "workspaced/egress/passage.h"

/* Of each workspace, this many allowed connections are kept, and as many denied ones; so a flood of
 * denials cannot push out the record of what got through. */
#define WS_EGRESS_LOG_KEPT 5000

/* Of each workspace and each type, this many events are kept; and this many hosts that it reached.
 */
#define WS_EVENTS_KEPT 20000

/* SQL for the host:port of a row of connections. */
#define WS_TARGET_OF(row)                                                                          \
    "iif(instr(" row ".host, ':'), '[' || " row ".host || ']', " row ".host) || ':' || " row ".po" \
    "rt"

WsCatalog *ws_egress_log_open(const char *path, GError **error);

/* The `log` of a WsEgress whose data is such a database. */
void ws_egress_log_write(const char *workspace_id, WsDecision *decision, gpointer log);

/* The last @count WsDecisions, oldest first. */
GPtrArray *ws_egress_log_read(WsCatalog *log, const char *workspace_id, guint count,
                              GError **error);

gboolean ws_egress_log_forget(WsCatalog *log, const char *workspace_id, GError **error);
