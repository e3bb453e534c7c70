/* Saving a running workspace's memory with its disk, and going on from that. */
#pragma once
#include "workspaced/core/layers.h"
#include "workspaced/core/turn.h"

/* As ws_seal(), and gives the sealed layer the memory of that instant. The processes stand still
 * meanwhile. Fails for a workspace that is stopped. */
WsChain *ws_seal_with_ram(WsTurn *turn, gboolean *out_is_quiet, GError **error);

/* Seals the disk, saves the memory, and ends the machine. After a failure it runs on. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_suspend_machine(WsTurn *turn, GError **error);

/* The operation. Doing it twice is no failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_suspend(const WsTask *task, const char *name, GError **error);

/* Leaves any other workspace alone. One that is suspended is then running; or stopped, with a
 * warning, if its memory cannot be loaded. If there is no room for it now, or this is cancelled, it
 * stays as it is. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_resume(WsTurn *turn, GError **error);
