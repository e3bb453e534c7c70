/* A raw base and the qcow2 layers above it, read as one disk.
 *
 * The layers are untrusted, and only their cluster tables are used: no file that a header names is
 * ever opened. Tables are read when first needed, so depth costs little. */
#pragma once
#include <glib.h>

typedef struct WsChain WsChain;

/* The layers are the @count descriptors from @first_fd on, bottom first; they are borrowed. */
G_GNUC_WARN_UNUSED_RESULT
WsChain *ws_chain_open(int first_fd, guint count, GError **error);
void ws_chain_free(WsChain *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsChain, ws_chain_free)

guint64 ws_chain_size(const WsChain *self);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_chain_read(WsChain *self, guint64 offset, void *buffer, gsize size, GError **error);

/* Whether it is certain that only the lowest @depth layers wrote to, or discarded, this range. */
gboolean ws_chain_is_unchanged(WsChain *self, guint depth, guint64 offset, guint64 size);

/* Frees the tables that were read for @offset. */
void ws_chain_forget(WsChain *self, guint64 offset);

gboolean ws_is_zeros(const void *bytes, gsize size);
