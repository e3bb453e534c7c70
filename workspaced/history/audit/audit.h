/* `audit`: the changes that look like a way for poison to persist. It is a heuristic. */
#pragma once
#include "workspaced/history/view.h"

typedef struct {
    char *path;
    char *rule;
    char *why;
    WsChangeKind kind;
    const WsCheckpoint *checkpoint; /* the view's that brought it; NULL if that was not asked */
    gboolean is_packaged;           /* see packages.h */
    guint count;                    /* of the packaged files that it stands for; else 1 */
} WsAuditFinding;

typedef struct {
    const char *from;   /* NULL for "base" */
    const char *to;     /* NULL or WS_NOW for the present state */
    gboolean lists_all; /* else a checkpoint's packaged files are one finding for each rule */
} WsAuditRequest;

/* WsAuditFindings by checkpoint and path, the packaged ones last. */
GPtrArray *ws_history_audit(WsView *view, const WsAuditRequest *request, GError **error);

/* The same for what differs between two commits at and below the disk paths @within. */
GPtrArray *ws_audit_commits(const WsView *view, const char *old, const char *new,
                            const char *const *within, GError **error);
