/* Suspending a workspace that is idle: one that, for as long as its `--idle` says, has had no
 * client, no job, no connection to the outside, and next to no processor time. */
#pragma once
#include "workspaced/core/turn.h"

/* Starts watching anew if there is a machine, and else ends that. */
void ws_idle_watch(WsTurn *turn);
