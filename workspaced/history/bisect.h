/* `bisect` */
#pragma once
#include "workspaced/history/view.h"

typedef struct {
    const char *good;             /* NULL for "created" */
    const char *bad;              /* NULL or WS_NOW for the present state */
    const WsSessionSpec *command; /* exits with 0 if the state is good, and 125 if it cannot tell */
} WsBisectRequest;

typedef struct {
    gint64 checkpoint;
    int status;
} WsBisectTry;

typedef struct {
    const WsCheckpoint *first_bad; /* the view's */
    gint64 last_good;
    GArray *tries;    /* WsBisectTry items, in order */
    GArray *untested; /* the numbers of those between the two, any of which may be the first */
} WsBisection;

void ws_bisection_clear(WsBisection *bisection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsBisection, ws_bisection_clear)

/* Each try is a throwaway fork with no network and no secrets. Both ends are tried too. The caller
 * clears @out_bisection even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_history_bisect(WsView *view, const WsBisectRequest *request, WsBisection *out_bisection,
                           GError **error);
