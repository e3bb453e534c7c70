/* How the daemon and workspaced-reader talk. The two are always installed together.
 *
 *     workspaced-reader scan  LAYER-COUNT PARENT-DEPTH
 *     workspaced-reader merge LAYER-COUNT KEPT-DEPTH
 *     workspaced-reader scrub LAYER-COUNT 0
 *
 * The layers are open descriptors, bottom first. `scan` writes the entry stream to standard output.
 * The other two fill the empty file at the descriptor after the layers, and print a byte now and
 * then as a sign of life. A failure is a message on standard error, and an exit status that holds
 * its code. */
#pragma once
#include "snapshots/stream/item.h"

#define WS_READER_FIRST_LAYER_FD 3
#define WS_READER_MAX_LAYERS 4096
#define WS_READER_EXIT_BASE 64 /* plus a WsErrorCode */
