/* Whether anything has been written since the last checkpoint, judged from outside: a layer's file
 * grows with each cluster that is first written. The record's quiet_size is the size up to which
 * the top layer holds only the filesystem's own bookkeeping.
 *
 * A write that lands in just those clusters is missed. So this may save an automatic checkpoint,
 * but never decides what a diff, an audit or a recovery sees. */
#pragma once
#include "workspaced/core/turn.h"

/* Has the guest write out its caches first. One that does not is taken to have written. */
gboolean ws_quiet_check(WsTurn *turn);

/* The same for the file of @layer as it is. */
gboolean ws_quiet_is_within(const char *layer, guint64 quiet_size);

/* For a top layer that is empty, and rests on the state of the head. */
void ws_quiet_reset(WsRecord *record);

/* After a disk that was quiet has been mounted by @machine, or has been unmounted. The caller saves
 * the record. */
void ws_quiet_allow_mount(WsRecord *record, WsMachine *machine);
void ws_quiet_allow_unmount(WsRecord *record);
