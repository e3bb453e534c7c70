#include "snapshots/reader/output.h"

#include <unistd.h>

#include "snapshots/stream/content.h"
#include "snapshots/stream/record.h"

#define CHUNK_SIZE (128 * 1024)

static void
put(const void *data, gsize size)
{
    if (size > 0 && fwrite(data, size, 1, stdout) != 1)
        _exit(EXIT_FAILURE);
}

void
ws_output_flush(void)
{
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
    g_autoptr(GByteArray) record = g_byte_array_sized_new(256);
    if (entry != NULL)
        ws_record_append(record, entry);
    put(&(WsItemHeader){kind, record->len}, sizeof(WsItemHeader));
    put(record->data, record->len);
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
