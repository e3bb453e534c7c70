#include "snapshots/stream/content.h"

/* Part of the commit format. */
#define HOLE_ALLOWANCE (256 * 1024)

WsRange
ws_content_data_range(const WsEntry *file, guint index)
{
    guint64 start = 0;
    guint64 end = file->size;
    if (index > 0) {
        WsRange before = g_array_index(file->holes, WsRange, index - 1);
        start = before.offset + before.length;
    }
    if (index < ws_entry_count_holes(file))
        end = g_array_index(file->holes, WsRange, index).offset;
    return (WsRange){start, end - start};
}

guint64
ws_content_data_size(const WsEntry *file)
{
    guint64 size = file->size;
    for (guint i = 0; i < ws_entry_count_holes(file); i++)
        size -= g_array_index(file->holes, WsRange, i).length;
    return size;
}

gboolean
ws_content_is_packed(const WsEntry *file)
{
    guint64 data_size = ws_content_data_size(file);
    return file->size - data_size > data_size + HOLE_ALLOWANCE;
}

guint64
ws_content_stored_size(const WsEntry *file)
{
    return ws_content_is_packed(file) ? ws_content_data_size(file) : file->size;
}
