#include "common/ring.h"

#include <errno.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

/* The file has the start and the end, then a bit for each byte that is set for stderr, and then
 * the bytes. What has never been written reads as zeros. */
#define LANES_AT 16
#define BYTES_AT (LANES_AT + WS_RING_SIZE / 8)

WsOutput
ws_output_at(guint64 offset)
{
    return (WsOutput){offset, g_byte_array_new(), g_array_new(FALSE, FALSE, sizeof(WsStretch))};
}

void
ws_output_clear(WsOutput *output)
{
    g_clear_pointer(&output->bytes, g_byte_array_unref);
    g_clear_pointer(&output->stretches, g_array_unref);
}

WsRing
ws_ring_open(int fd)
{
    guint64 bounds[2];
    if (pread(fd, bounds, sizeof bounds, 0) != sizeof bounds)
        return (WsRing){.fd = fd};
    WsRing ring = {fd, GUINT64_FROM_LE(bounds[0]), GUINT64_FROM_LE(bounds[1])};
    gboolean is_sound = ring.start <= ring.end && ring.end - ring.start <= WS_RING_SIZE &&
                        ring.end <= WS_MAX_OFFSET;
    return is_sound ? ring : (WsRing){.fd = fd};
}

void
ws_ring_clear(WsRing *ring)
{
    ws_fd_clear(&ring->fd);
}

static gboolean
write_at(const WsRing *ring, gsize place, const void *bytes, gsize size, GError **error)
{
    /* A write to a file stops short only for want of space. */
    errno = ENOSPC;
    return pwrite(ring->fd, bytes, size, (off_t)place) == (ssize_t)size ||
           ws_fail_errno(error, "cannot keep a job's output");
}

static gboolean
read_at(const WsRing *ring, gsize place, guint8 *bytes, gsize size, GError **error)
{
    ssize_t count = pread(ring->fd, bytes, size, (off_t)place);
    if (count < 0)
        return ws_fail_errno(error, "cannot read a job's output");
    memset(bytes + count, 0, size - count);
    return TRUE;
}

static gboolean
set_bounds(WsRing *ring, guint64 start, guint64 end, GError **error)
{
    guint64 bounds[2] = {GUINT64_TO_LE(start), GUINT64_TO_LE(end)};
    if (!write_at(ring, 0, bounds, sizeof bounds, error))
        return FALSE;
    ring->start = start;
    ring->end = end;
    return TRUE;
}

/* The bits for @size bytes from @place; the first is bit `place % 8`. */
static GByteArray *
read_lanes(const WsRing *ring, gsize place, gsize size, GError **error)
{
    g_autoptr(GByteArray) bits =
        g_byte_array_set_size(g_byte_array_new(), (place % 8 + size + 7) / 8);
    return read_at(ring, LANES_AT + place / 8, bits->data, bits->len, error)
               ? g_steal_pointer(&bits)
               : NULL;
}

static gboolean
write_lanes(const WsRing *ring, gsize place, gsize size, WsLane lane, GError **error)
{
    g_autoptr(GByteArray) bits = read_lanes(ring, place, size, error);
    if (bits == NULL)
        return FALSE;
    guint8 fill = lane == WS_LANE_STDERR ? 0xff : 0;
    guint8 *first = bits->data;
    guint8 *last = first + bits->len - 1;
    guint8 before = (1U << place % 8) - 1;
    guint8 after = 0xfeU << (place + size - 1) % 8;
    guint8 old[2] = {*first, *last};
    memset(first, fill, bits->len);
    *first = (*first & ~before) | (old[0] & before);
    *last = (*last & ~after) | (old[1] & after);
    return write_at(ring, LANES_AT + place / 8, bits->data, bits->len, error);
}

gboolean
ws_ring_append(WsRing *ring, WsLane lane, const void *bytes, gsize size, GError **error)
{
    for (gsize done = 0; done < size;) {
        gsize place = ring->end % WS_RING_SIZE;
        gsize count = MIN(size - done, WS_RING_SIZE - place);
        guint64 end = ring->end + count;
        /* Bytes are given up before they are overwritten, and counted only after. */
        if ((end - ring->start > WS_RING_SIZE &&
             !set_bounds(ring, end - WS_RING_SIZE, ring->end, error)) ||
            !write_at(ring, BYTES_AT + place, (const guint8 *)bytes + done, count, error) ||
            !write_lanes(ring, place, count, lane, error) ||
            !set_bounds(ring, ring->start, end, error))
            return FALSE;
        done += count;
    }
    return TRUE;
}

gboolean
ws_ring_restart(WsRing *ring, guint64 offset, GError **error)
{
    return set_bounds(ring, offset, offset, error) &&
           (ftruncate(ring->fd, LANES_AT) == 0 ||
            ws_fail_errno(error, "cannot erase a job's output"));
}

/* Gives the count of bytes that they cover, which is less than @size if there are too many. */
static gsize
find_stretches(const guint8 *bits, gsize first, gsize size, GArray *stretches)
{
    gsize at = first;
    gsize end = first + size;
    while (at < end && stretches->len < WS_OUTPUT_MAX_STRETCHES) {
        gsize from = at;
        guint bit = bits[at / 8] >> at % 8 & 1;
        while (at < end && (bits[at / 8] >> at % 8 & 1) == bit)
            at += bits[at / 8] == bit * 0xff ? 8 - at % 8 : 1;
        at = MIN(at, end);
        WsStretch stretch = {bit ? WS_LANE_STDERR : WS_LANE_STDOUT, at - from};
        g_array_append_val(stretches, stretch);
    }
    return at - first;
}

gboolean
ws_ring_read(const WsRing *ring, guint64 offset, WsOutput *out_output, GError **error)
{
    *out_output = ws_output_at(MAX(offset, ring->start));
    if (offset > ring->end)
        return ws_fail(error, WS_ERROR_INVALID,
                       "the offset %" G_GUINT64_FORMAT
                       " is past the end of the output, which is at %" G_GUINT64_FORMAT,
                       offset, ring->end);
    gsize place = out_output->offset % WS_RING_SIZE;
    gsize size = MIN(ring->end - out_output->offset, MIN(WS_RING_SIZE - place, WS_OUTPUT_MAX_SIZE));
    if (size == 0)
        return TRUE;
    g_autoptr(GByteArray) bits = read_lanes(ring, place, size, error);
    if (bits == NULL)
        return FALSE;
    size = find_stretches(bits->data, place % 8, size, out_output->stretches);
    g_byte_array_set_size(out_output->bytes, size);
    return read_at(ring, BYTES_AT + place, out_output->bytes->data, size, error);
}

gboolean
ws_ring_find_tail(const WsRing *ring, guint64 lines, guint64 *out_offset, GError **error)
{
    guint8 block[4096];
    guint64 at = ring->end;
    while (lines > 0 && at > ring->start) {
        gsize size = MIN(at - ring->start, (at - 1) % sizeof block + 1);
        if (!read_at(ring, BYTES_AT + (at - size) % WS_RING_SIZE, block, size, error))
            return FALSE;
        /* A newline at the very end begins no line. */
        for (; size > 0; size--, at--) {
            if (block[size - 1] == '\n' && at < ring->end && --lines == 0)
                break;
        }
    }
    *out_offset = at;
    return TRUE;
}
