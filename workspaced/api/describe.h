/* Parts of replies as JSON, for several routes. The caller owns each result. */
#pragma once
#include "common/json.h"
#include "common/protocol.h"
#include "snapshots/diff.h"
#include "workspaced/core/checkpoints.h"

json_object *ws_describe_entry(const WsEntry *entry);

/* A piece of a command's output. */
json_object *ws_describe_chunk(WsLane lane, const guint8 *bytes, gsize size);

json_object *ws_describe_change(const WsChange *change);

/* The first @limit of @changes. */
json_object *ws_describe_changes(const GPtrArray *changes, guint limit);

/* @findings are WsAuditFindings, or NULL for none. */
json_object *ws_describe_findings(const GPtrArray *findings);

/* The number of a checkpoint, or null for 0. */
void ws_json_set_number(json_object *object, const char *key, gint64 number);

/* Adds what tells where the changes of @checkpoint came from. */
void ws_describe_label(json_object *object, const WsCheckpoint *checkpoint);
