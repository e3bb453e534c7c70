/* The last of what a job printed, in a file whose size is fixed. Both lanes share one count of
 * bytes, the offset, so their order is kept. A process that is killed while it appends leaves a
 * ring that is whole. Nothing is synced. */
#pragma once
#include "common/protocol.h"

#define WS_RING_SIZE (2 * 1024 * 1024)

/* The most that one read gives, so that it fits in a stream's window. */
#define WS_OUTPUT_MAX_SIZE (256 * 1024)
#define WS_OUTPUT_MAX_STRETCHES 8192

/* No offset is higher, so that sums of them cannot overflow. */
#define WS_MAX_OFFSET ((guint64)1 << 60)

typedef struct {
    guint32 lane;
    guint32 size;
} WsStretch;

/* A piece of a job's output. */
typedef struct {
    guint64 offset;
    GByteArray *bytes;
    GArray *stretches; /* WsStretches, which divide @bytes between stdout and stderr */
} WsOutput;

/* An empty one. */
WsOutput ws_output_at(guint64 offset);
void ws_output_clear(WsOutput *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsOutput, ws_output_clear)

typedef struct {
    int fd;
    guint64 start; /* the offset of the oldest byte that is kept */
    guint64 end;
} WsRing;

/* Takes @fd. A file that is empty or damaged is an empty ring. */
WsRing ws_ring_open(int fd);
void ws_ring_clear(WsRing *ring);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsRing, ws_ring_clear)

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ring_append(WsRing *ring, WsLane lane, const void *bytes, gsize size, GError **error);

/* Erases all that it holds, and goes on from @offset. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ring_restart(WsRing *ring, guint64 offset, GError **error);

/* Reads from @offset, or from the oldest byte if that one has been dropped. The caller clears
 * @out_output even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ring_read(const WsRing *ring, guint64 offset, WsOutput *out_output, GError **error);

/* The offset at which the last @lines lines begin; the ring's start if it has no more than that. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_ring_find_tail(const WsRing *ring, guint64 lines, guint64 *out_offset, GError **error);
