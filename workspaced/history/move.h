/* What every recovery does: it ends the VM, puts the workspace on another disk, and starts a clean
 * VM. Until ws_move_switch() succeeds, the workspace has the files that it had. */
#pragma once
#include "snapshots/edit.h"
#include "workspaced/core/layers.h"
#include "workspaced/history/view.h"

typedef struct {
    WsView *view;
    WsTurn *turn;
    gboolean was_running; /* and has been halted */

    /* The new disk: a cached layer, or else one that has been built. */
    const char *layer;
    WsLayerFile *built;
    const char *built_commit; /* if that holds exactly a commit */
    WsLayerFile *prepared;    /* a layer on the built one, or NULL */
} WsMove;

/* Takes the turn. */
WsMove *ws_move_begin(WsView *view, WsPlace place, GError **error);

/* Starts a VM again if one was halted, and ends the turn. Unless @is_well, *@error is set
 * already. */
gboolean ws_move_end(WsMove *move, gboolean is_well, GError **error);

/* The guest gets no signal and no time: nothing of the old state may act on its end. @fate is
 * as for ws_machine_foretell(). */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_move_halt(WsMove *move, const char *fate, GError **error);

/* @commit is borrowed. @edit may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_move_build(WsMove *move, const char *commit, const WsEdit *edit, GError **error);

typedef struct {
    const WsCheckpoint *head;
    const WsLabel *label;      /* if not NULL, the disk is a new checkpoint after @head */
    const GPtrArray *poisoned; /* WsCheckpoints to mark; may be NULL */
    WsRecord
        *edition; /* a new one, with its lifecycle, which gets the old; NULL for that of @head */
} WsArrival;

/* One transaction, so that after a crash the workspace is wholly in one state or the other. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_move_switch(WsMove *move, const WsArrival *arrival, GError **error);
