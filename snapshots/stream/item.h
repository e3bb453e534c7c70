/* The entry stream (sink.h) as bytes: on the pipe from the reader, and in an export. Each item is
 * a header, and then a record (record.h) unless it is a LEAVE. */
#pragma once
#include <glib.h>

#define WS_ITEM_MAX_RECORD (64 * 1024 * 1024)

/* "The base" is the earlier commit on which both ends have agreed. */
typedef enum {
    WS_ITEM_ENTRY = 1,   /* anything that needs no content */
    WS_ITEM_FILE,        /* a file, followed by its stored bytes */
    WS_ITEM_UNCHANGED,   /* a file whose bytes the base has at this path */
    WS_ITEM_LEAVE,       /* the end of a folder */
    WS_ITEM_SAME_FOLDER, /* a folder with all that the base has in it; no LEAVE follows */
} WsItemKind;

typedef struct {
    guint32 kind;
    guint32 record_size;
} WsItemHeader;
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
