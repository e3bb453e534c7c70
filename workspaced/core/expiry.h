/* Deletes each workspace whose --ttl has run out, or pauses a sandbox that asks for that. The time
 * is in its record; one timer, on the wall clock, is set to the earliest. */
#pragma once
#include "workspaced/core/turn.h"

WsExpiry *ws_expiry_new(GError **error);

/* When the daemon starts. If the time has passed, the deletion counts as a recovery, so that no
 * answer shows the workspace. */
void ws_expiry_take_over(WsWorkspace *workspace, const WsRecord *record);

/* If the workspace has a ttl: lets it count from now, and saves the record. Whoever gives it one
 * calls this before the turn ends. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_expiry_renew(WsTurn *turn, GError **error);

/* Warns that the workspace will be deleted, if it will. */
void ws_expiry_remind(const WsTurn *turn);

void ws_expiry_forget(const WsWorkspace *workspace);
