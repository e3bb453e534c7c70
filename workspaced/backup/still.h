/* A still of the daemon's state: a copy of its catalog at one instant, with all that this names,
 * while the daemon goes on. In the copy each workspace is stopped and has no disk, and each
 * checkpoint has a commit. */
#pragma once
#include "common/files.h"
#include "workspaced/core/core.h"
#include "workspaced/core/pins.h"

typedef struct {
    WsScratch *folder;  /* the databases and the secrets, laid out as in the state folder */
    GHashTable *refs;   /* the commit of each, by its name */
    GPtrArray *commits; /* all that are needed; they stay in the store while the still lives */
    GPtrArray *gaps;    /* a sentence for each thing that could not be included */

    /* private */
    WsPins *pins;
} WsStill;

/* First gives each workspace a checkpoint of its present state, unless the latest holds that. What
 * is wrong with one workspace is a gap, so that it cannot keep the others from being backed up. */
WsStill *ws_still_take(const WsTask *task, GError **error);
void ws_still_free(WsStill *still);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsStill, ws_still_free)

/* The commits that the checkpoints and editions in @catalog, and the @refs, name. */
GPtrArray *ws_still_list_commits(WsCatalog *catalog, GHashTable *refs, GError **error);
