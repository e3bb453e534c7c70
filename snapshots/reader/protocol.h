/* How the daemon and workspaced-reader talk. The two are always installed together.
 *
 *     workspaced-reader LAYER-COUNT PARENT-DEPTH
 *
 * The layers are open descriptors, bottom first. Standard output is the entry stream (sink.h) as
 * frames. A failure is a message on standard error, and an exit status that holds its code. */
#pragma once
#include <glib.h>

#define WS_READER_FIRST_LAYER_FD 3
#define WS_READER_MAX_LAYERS 4096
#define WS_READER_EXIT_BASE 64 /* plus a WsErrorCode */
#define WS_READER_MAX_RECORD (64 * 1024 * 1024)

typedef enum {
    WS_READER_ENTRY = 1, /* a record (record.h) of anything that needs no content */
    WS_READER_FILE,      /* a record, followed by the file's stored bytes */
    WS_READER_UNCHANGED, /* a record of a file whose bytes the parent commit has at this path */
    WS_READER_LEAVE,     /* no record */
} WsReaderFrameKind;

typedef struct {
    guint32 kind;
    guint32 record_size;
} WsReaderFrame;
