/* Frames onto standard output. Nobody is left to tell if a write fails, so that ends the process.
 */
#pragma once
#include "snapshots/reader/inode.h"
#include "snapshots/reader/protocol.h"

/* @entry is NULL for WS_ITEM_LEAVE. The frame is held back until content follows it, or the output
 * is flushed or released. */
void ws_output_frame(WsItemKind kind, const WsEntry *entry);

/* Lets the frames that are held back go. */
void ws_output_release(void);

/* Where the next frame will be. */
guint64 ws_output_position(void);

/* Takes back the frames from @position on, unless some have gone. */
gboolean ws_output_retract(guint64 position);

/* The stored bytes of @file. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_output_content(WsChain *chain, const WsInode *file, GError **error);

void ws_output_flush(void);

/* For work that has no other output. */
void ws_output_sign_of_life(void);
