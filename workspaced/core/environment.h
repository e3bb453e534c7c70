/* The user, folder and variables that a command gets. */
#pragma once
#include "workspaced/core/workspace.h"

/* For the entrypoints, with the placeholders of @gate unless that is NULL. */
GStrv ws_environment_of_container(const WsRecord *record, WsGate *gate);

/* Where a command is to run. */
typedef struct {
    const WsTask *task;
    const WsRecord *record;
    WsGuest *guest;
    WsGate *gate;           /* for its placeholders; may be NULL */
    WsWorkspace *workspace; /* NULL unless @guest is its own */
} WsSessionSite;

/* Fills in what the caller left out of @spec: the remote user, folder and environment. That may
 * take a run of userEnvProbe, whose result a workspace remembers. */
void ws_session_spec_complete(WsSessionSpec *spec, const WsSessionSite *site);

/* For when the shell's start-up files may have changed. */
void ws_environment_forget_probe(WsWorkspace *workspace);
