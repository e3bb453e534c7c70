/* The commands that run in a workspace, and the automatic checkpoint that is due. This is only the
 * bookkeeping, for any thread; nothing but ws_activity_await() blocks. */
#pragma once
#include "workspaced/core/label.h"
#include "workspaced/threads.h"

typedef struct WsActivity WsActivity;

WsActivity *ws_activity_new(void);
void ws_activity_free(WsActivity *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsActivity, ws_activity_free)

/* @command is borrowed from the one call until the other. */
void ws_activity_enter(WsActivity *self, const char *command);
void ws_activity_leave(WsActivity *self, const char *command);

/* Makes a checkpoint due. @command, which has ended, may be NULL. FALSE if one was due already:
 * that one then stands for both. */
gboolean ws_activity_ask(WsActivity *self, WsCause cause, const char *command);

typedef struct {
    WsCause cause;
    char *message;
    char *command; /* those that have ended, or else those that still run; NULL if there are none */
} WsDue;

void ws_due_clear(WsDue *due);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsDue, ws_due_clear)

/* For the holder of the turn: takes on what is due, if anything is, and reports each stage. */
gboolean ws_activity_take(WsActivity *self, WsDue *out_due);

typedef enum {
    WS_STAGE_SEALED, /* what is written from now on is not in it */
    WS_STAGE_DONE,   /* it is in the catalog, or was not needed */
    WS_STAGE_COUNT,
} WsStage;

void ws_activity_reach(WsActivity *self, WsStage stage);

/* Waits until what is due by now has reached @stage, but no longer than @timeout_ms. */
void ws_activity_await(WsActivity *self, WsStage stage, guint timeout_ms,
                       GCancellable *cancellable);

/* Sets the number of an automatic checkpoint that no caller has been told of, or 0, and gives the
 * one before. */
gint64 ws_activity_swap_unseen(WsActivity *self, gint64 number);
