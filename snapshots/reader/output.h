/* Frames onto standard output. Nobody is left to tell if a write fails, so that ends the process.
 */
#pragma once
#include "snapshots/reader/inode.h"
#include "snapshots/reader/protocol.h"

/* @entry is NULL for WS_ITEM_LEAVE. */
void ws_output_frame(WsItemKind kind, const WsEntry *entry);

/* The stored bytes of @file. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_output_content(WsChain *chain, const WsInode *file, GError **error);

void ws_output_flush(void);

/* For work that has no other output. */
void ws_output_sign_of_life(void);
