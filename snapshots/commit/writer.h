/* The entry stream into a commit. It does not trust the stream: one that is out of order, too deep
 * or too large to hold is refused. Entries must have passed ws_entry_check(). */
#pragma once
#include "snapshots/commit/commit.h"
#include "snapshots/stream/sink.h"

typedef struct WsCommitWriter WsCommitWriter;

/* @transaction is borrowed. */
WsCommitWriter *ws_commit_writer_new(WsTransaction *transaction);
void ws_commit_writer_free(WsCommitWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCommitWriter, ws_commit_writer_free)

WsSink *ws_commit_writer_sink(WsCommitWriter *self);

/* As ws_commit_write(), once the stream has left its top folder. */
G_GNUC_WARN_UNUSED_RESULT
char *ws_commit_writer_finish(WsCommitWriter *self, const WsCommitInfo *info, const char *ref,
                              GError **error);
