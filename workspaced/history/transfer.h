/* `export` and `import` */
#pragma once
#include "snapshots/pack.h"
#include "workspaced/history/view.h"

/* Does all that can fail for a reason that the user can mend, before anything is sent: the present
 * state becomes a checkpoint, and each checkpoint gets its commit. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_export_prepare(WsView *view, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_export_write(WsView *view, WsPackOutput output, gpointer data, GError **error);

/* Makes a stopped workspace for @owner of the file @fd, and gives its full name. It has @name and
 * @id unless they are NULL. A failure leaves nothing behind. */
char *ws_import(const WsTask *task, int fd, const char *owner, const char *name, const char *id,
                GError **error);
