/* `diff` and `show`. Each takes WS_NOW for a checkpoint. */
#pragma once
#include "workspaced/history/view.h"

/* As ws_changes_between(). @from may be NULL for "created", or for "base" while there is none. */
GPtrArray *ws_history_diff(WsView *view, const char *from, const char *to, const char *const *paths,
                           GError **error);

typedef struct {
    WsEntry *entry;
    GInputStream *content; /* of a regular file */
    GPtrArray *children;   /* the WsEntry items of a folder */
} WsShown;

void ws_shown_free(WsShown *shown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsShown, ws_shown_free)

WsShown *ws_history_show(WsView *view, const char *checkpoint, const char *path, GError **error);
