/* The entry stream into a commit. It does not trust the stream: one that is out of order, too deep
 * or too large to hold is refused. Entries must have passed ws_entry_check(). */
#pragma once
#include "snapshots/commit/commit.h"
#include "snapshots/stream/sink.h"

typedef struct WsCommitWriter WsCommitWriter;

/* @base, which may be NULL, is the top folder of an earlier commit: a folder that equals its
 * counterpart there is not written again. Both arguments are borrowed. */
WsCommitWriter *ws_commit_writer_new(WsTransaction *transaction, const WsEntry *base);
void ws_commit_writer_free(WsCommitWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCommitWriter, ws_commit_writer_free)

WsSink *ws_commit_writer_sink(WsCommitWriter *self);

/* What the base has under @name in the folder that the stream is in, or NULL. */
const WsEntry *ws_commit_writer_find_old(const WsCommitWriter *self, const char *name);

/* Adds a @folder of the base whole, within the top folder. It must have no hard link below it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_commit_writer_add_stored(WsCommitWriter *self, const WsEntry *folder, GError **error);

/* Whether another name of @entry has come. */
gboolean ws_commit_writer_has_link(const WsCommitWriter *self, const WsEntry *entry);

/* Whether the stream has left its top folder. */
gboolean ws_commit_writer_is_complete(const WsCommitWriter *self);

/* As ws_commit_write(), once the stream is complete. */
G_GNUC_WARN_UNUSED_RESULT
char *ws_commit_writer_finish(WsCommitWriter *self, const WsCommitInfo *info, const char *ref,
                              GError **error);
