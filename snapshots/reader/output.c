#include "snapshots/reader/output.h"

#include <string.h>
#include <unistd.h>

#include "snapshots/stream/content.h"
#include "snapshots/stream/record.h"

#define CHUNK_SIZE (128 * 1024)
#define MAX_HELD_BYTES (64 * 1024 * 1024)

static GByteArray *held;       /* frames that can still be taken back */
static guint64 released_bytes; /* of the frames before those */

static void
put(const void *data, gsize size)
{
    if (size > 0 && fwrite(data, size, 1, stdout) != 1)
        _exit(EXIT_FAILURE);
}

void
ws_output_release(void)
{
    if (held == NULL)
        return;
    put(held->data, held->len);
    released_bytes += held->len;
    g_byte_array_set_size(held, 0);
}

void
ws_output_flush(void)
{
    ws_output_release();
    if (fflush(stdout) != 0)
        _exit(EXIT_FAILURE);
}

void
ws_output_sign_of_life(void)
{
    put("", 1);
    ws_output_flush();
}

void
ws_output_frame(WsItemKind kind, const WsEntry *entry)
{
    if (held == NULL)
        held = g_byte_array_new();
    if (held->len > MAX_HELD_BYTES)
        ws_output_release();
    WsItemHeader header = {kind, 0};
    guint start = held->len;
    g_byte_array_set_size(held, start + sizeof header);
    if (entry != NULL)
        ws_record_append(held, entry);
    header.record_size = held->len - start - sizeof header;
    memcpy(held->data + start, &header, sizeof header);
}

guint64
ws_output_position(void)
{
    return released_bytes + (held != NULL ? held->len : 0);
}

gboolean
ws_output_retract(guint64 position)
{
    if (position < released_bytes)
        return FALSE;
    g_byte_array_set_size(held, position - released_bytes);
    return TRUE;
}

static void
put_zeros(guint64 size)
{
    static const guint8 zeros[WS_BLOCK_SIZE];
    for (guint64 done = 0; done < size; done += sizeof zeros)
        put(zeros, MIN(size - done, sizeof zeros));
}

static gboolean
put_from_disk(WsChain *chain, guint64 offset, guint64 size, GError **error)
{
    guint8 chunk[CHUNK_SIZE];
    for (guint64 done = 0; done < size; done += sizeof chunk) {
        gsize count = MIN(size - done, sizeof chunk);
        if (!ws_chain_read(chain, offset + done, chunk, count, error))
            return FALSE;
        put(chunk, count);
    }
    return TRUE;
}

gboolean
ws_output_content(WsChain *chain, const WsInode *file, GError **error)
{
    guint64 size = file->entry->size;
    gboolean with_holes = !ws_content_is_packed(file->entry);
    guint64 position = 0;
    ws_output_release();
    for (guint i = 0; i < file->extents->len; i++) {
        WsExtent extent = g_array_index(file->extents, WsExtent, i);
        guint64 start = extent.logical * WS_BLOCK_SIZE;
        if (extent.unwritten || start >= size)
            continue;
        if (with_holes)
            put_zeros(start - position);
        position = MIN(size, start + (guint64)extent.length * WS_BLOCK_SIZE);
        if (!put_from_disk(chain, extent.physical * WS_BLOCK_SIZE, position - start, error))
            return FALSE;
    }
    if (with_holes)
        put_zeros(size - position);
    return TRUE;
}
