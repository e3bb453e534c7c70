/* `fork` and `run` */
#pragma once
#include "workspaced/core/operations.h"
#include "workspaced/history/view.h"

typedef struct {
    const char *checkpoint; /* NULL or WS_NOW for the present state */
    const char *name;       /* NULL to have one chosen */
    const WsOrder *changes; /* the settings that are not to be inherited */
    gboolean is_forced;     /* even from a checkpoint that is poisoned */
    gboolean has_ram;       /* of the present state, which is checkpointed with its memory */
    const char *id;         /* NULL to have one chosen */
    gboolean is_offline;    /* it inherits no rule and no grant */
    gboolean is_dormant;    /* it is left stopped, or suspended if it has memory */
} WsForkRequest;

/* Starts the new workspace, and gives its name. */
char *ws_history_fork(WsView *view, const WsForkRequest *request, GError **error);

/* As ws_admit_session(), in a throwaway fork of the checkpoint that @spec names. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_admit_session_in_fork(const WsTask *task, const char *name, WsSessionSpec *spec,
                                  WsAdmission *out_admission, GError **error);
