/* Leaving the host with no VM and nothing unrecorded, before the daemon ends. */
#pragma once
#include "workspaced/core/core.h"
#include "workspaced/core/state.h"

/* What became of a workspace. */
typedef struct {
    char *name;
    gboolean was_running;
    WsState state;
    gint64 checkpoint; /* its latest */
    char *warning;     /* why it was stopped rather than suspended, or NULL */
    char *failure;     /* the first step that left something unrecorded or running, or NULL */
} WsDrained;

/* Gives each running workspace a checkpoint, suspends it or else stops it, and makes every commit
 * that is pending. It is not cancelled, and no machine ever starts again. Gives a WsDrained for
 * each workspace, by name; fails only if it could not begin, and has then changed nothing. */
GPtrArray *ws_drain(WsCore *core, const WsProgress *progress, GError **error);

/* Its last step: ends the machines that belong to no running workspace, such as a builder or one
 * that replays a journal. No daemon would adopt them. */
void ws_drain_strays(WsCore *core);
