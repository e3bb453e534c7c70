/* Taking some paths from one state into another: `restore`, and `rollback --keep`. */
#pragma once
#include "snapshots/edit.h"
#include "workspaced/history/view.h"

typedef struct {
    GPtrArray *places; /* disk paths, NULL-terminated; none is within another */
    WsEdit *edit;      /* to lay over the destination */
} WsCargo;

void ws_cargo_free(WsCargo *cargo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCargo, ws_cargo_free)

typedef struct {
    const char *source; /* two commits */
    const char *destination;
    const char *const *paths;
    gboolean may_remove; /* a path need only be in one of them; else it must be in the source */
} WsCarriage;

/* A link is carried as a link. One on the way to a path must be the same in both states, so that
 * neither can send the path elsewhere. */
WsCargo *ws_cargo_new(const WsView *view, const WsCarriage *carriage, GError **error);

/* The WsAuditFindings for what @cargo changes in the destination. Each is also a warning. */
GPtrArray *ws_cargo_audit(const WsView *view, const WsCarriage *carriage, const WsCargo *cargo,
                          GError **error);
