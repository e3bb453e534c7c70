/* Changes to lay over a commit while a disk is built from it. They form a tree like the disk's. */
#pragma once
#include "snapshots/tree.h"

typedef struct WsEdit WsEdit;
struct WsEdit {
    gboolean is_set; /* else the commit's own entry stays */

    /* What is here now; NULL for nothing. It may come from any commit. A folder brings the entries
     * that its objects name, or none if it has no objects. */
    WsEntry *entry;
    char *text; /* if not NULL, the content of that file */

    GTree *children; /* WsEdits by name; they apply if a folder is here */
};

WsEdit *ws_edit_new(void);
void ws_edit_free(WsEdit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsEdit, ws_edit_free)

/* The child @name, which is made if it is missing. */
WsEdit *ws_edit_child(WsEdit *self, const char *name);

/* Takes @entry, which may be NULL. */
void ws_edit_set(WsEdit *self, WsEntry *entry);

/* Makes the disk path @path of @destination what it is in @source, or removes it if @source has
 * nothing there. Folders that are missing above it are made as @source has them. No link is
 * followed: something other than a folder above @path is WS_ERROR_CONFLICT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_edit_carry(WsEdit *top, WsTree *source, WsTree *destination, const char *path,
                       GError **error);

/* A copy of @folder that brings no entries. */
WsEntry *ws_edit_empty_folder(const WsEntry *folder);
