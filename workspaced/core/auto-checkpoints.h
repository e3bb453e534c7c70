/* Checkpoints that nobody asks for. A command's end or a timer only makes one due. It is made by
 * the next turn, whoever takes that, so it always comes before the operation that follows. */
#pragma once
#include "workspaced/core/turn.h"

WsAutoCheckpoint ws_auto_checkpoint_of(const WsRecord *record);
gboolean ws_auto_checkpoint_is_on(const WsRecord *record);

/* Does not block. @command may be NULL. */
void ws_auto_checkpoint_ask(WsWorkspace *workspace, WsCause cause, const char *command);

/* Makes the one that is due, unless nothing was written. A failure is noted in the timeline; after
 * one, the turn's record is to be loaded again. */
gboolean ws_auto_checkpoint_make_due(WsTurn *turn);

/* Drops the one that is due: its commands wrote to a disk that the workspace has left. */
void ws_auto_checkpoint_forget_due(WsTurn *turn);

/* Starts the timer afresh, or stops it if there is no machine or no interval. */
void ws_auto_checkpoint_set_timer(WsTurn *turn);

/* Waits a while for the one that is due, though not for a lifecycle command that is ahead of it. */
void ws_auto_checkpoint_await(const WsTask *task, WsWorkspace *workspace, WsStage stage);
