/* What a command leaves behind: an event in the timeline, and an automatic checkpoint. */
#pragma once
#include "workspaced/core/workspace.h"

typedef struct WsTrace WsTrace;

/* For a completed @spec that is about to run on @guest. NULL for a kind of session that leaves no
 * trace. @guest is NULL for a command in a throwaway fork, which leaves only the event. */
WsTrace *ws_trace_begin(WsWorkspace *workspace, const WsRecord *record, WsGuest *guest,
                        const WsSessionSpec *spec);

/* The same for a lifecycle command. */
WsTrace *ws_trace_begin_hook(WsWorkspace *workspace, const WsRecord *record, WsGuest *guest,
                             const WsSessionSpec *spec);

/* Frees @trace, which may be NULL. @ending is NULL if it is not known. Does not block. */
void ws_trace_end(WsTrace *trace, const WsExit *ending);
