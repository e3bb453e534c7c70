/* A commit as an entry stream. */
#pragma once
#include "snapshots/edit.h"
#include "snapshots/stream/sink.h"

/* Sends the folder @top of a commit to @sink, with @edit laid over it unless that is NULL. The
 * first name of every regular file comes with its content. An error names the path where it arose.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_commit_walk(WsStore *store, const WsEntry *top, const WsEdit *edit, WsSink *sink,
                        GCancellable *cancellable, GError **error);
