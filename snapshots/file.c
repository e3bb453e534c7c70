#include "snapshots/file.h"

#include <string.h>

#include "snapshots/commit/folder.h"
#include "snapshots/failure.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"

#define CHUNK_SIZE (256 * 1024)

typedef struct {
    GInputStream *stored;
    GArray *left_out; /* the holes, if the file is packed */
    guint next_hole;
} OpenFile;

static void
close_file(gpointer data)
{
    g_autofree OpenFile *file = data;
    g_object_unref(file->stored);
    g_clear_pointer(&file->left_out, g_array_unref);
}

static gboolean
fill_from_file(gpointer data, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    OpenFile *file = data;
    while (size > 0) {
        if (file->left_out == NULL || file->next_hole == file->left_out->len)
            return ws_input_read(file->stored, buffer, size, error);

        WsRange hole = g_array_index(file->left_out, WsRange, file->next_hole);
        guint64 hole_end = hole.offset + hole.length;
        gsize count = MIN(size, (position < hole.offset ? hole.offset : hole_end) - position);
        if (position >= hole.offset)
            memset(buffer, 0, count);
        else if (!ws_input_read(file->stored, buffer, count, error))
            return FALSE;
        position += count;
        buffer += count;
        size -= count;
        if (position == hole_end)
            file->next_hole++;
    }
    return TRUE;
}

GInputStream *
ws_file_open(WsStore *store, const WsEntry *file, GError **error)
{
    GInputStream *stored = ws_folder_open_file(store, file, error);
    if (stored == NULL)
        return NULL;
    OpenFile *open = g_new0(OpenFile, 1);
    open->stored = stored;
    open->left_out = ws_content_is_packed(file) ? g_array_ref(file->holes) : NULL;
    return ws_input_new(file->size, fill_from_file, open, close_file);
}

gboolean
ws_file_load_text(WsStore *store, const WsEntry *entry, char **out_text, GError **error)
{
    *out_text = NULL;
    if (entry == NULL || !S_ISREG(entry->mode)) {
        *out_text = g_strdup(entry != NULL && S_ISLNK(entry->mode) ? entry->link_target : "");
        return TRUE;
    }
    if (entry->size > WS_MAX_TEXT_SIZE)
        return TRUE;
    g_autoptr(GInputStream) input = ws_file_open(store, entry, error);
    g_autofree char *text = g_malloc0(entry->size + 1);
    if (input == NULL || !ws_input_read(input, text, entry->size, error))
        return FALSE;
    if (strlen(text) == entry->size)
        *out_text = g_steal_pointer(&text);
    return TRUE;
}

gboolean
ws_file_compare(WsStore *store, const WsEntry *a, const WsEntry *b, gboolean *out_is_same,
                GError **error)
{
    *out_is_same = ws_entry_same_layout(a, b);
    if (!*out_is_same || ws_entry_same_shape(a, b)) {
        *out_is_same &= ws_entry_same_objects(a, b);
        return TRUE;
    }
    g_autoptr(GInputStream) left = ws_folder_open_file(store, a, error);
    g_autoptr(GInputStream) right = left == NULL ? NULL : ws_folder_open_file(store, b, error);
    g_autofree guint8 *chunks = g_malloc(2 * CHUNK_SIZE);
    guint64 size = ws_content_stored_size(a);
    for (guint64 done = 0; right != NULL && *out_is_same && done < size; done += CHUNK_SIZE) {
        gsize count = MIN(size - done, CHUNK_SIZE);
        if (!ws_input_read(left, chunks, count, error) ||
            !ws_input_read(right, chunks + count, count, error))
            return FALSE;
        *out_is_same = memcmp(chunks, chunks + count, count) == 0;
    }
    return right != NULL;
}

/* Overlapping ones count too, so the result does not depend on where chunks end. */
static guint64
count_in(const char *bytes, gsize size, const char *text)
{
    guint64 count = 0;
    gsize length = strlen(text);
    for (const char *at = bytes; (at = memmem(at, bytes + size - at, text, length)) != NULL; at++)
        count++;
    return count;
}

typedef struct {
    GInputStream *input;
    const char *text;
    GCancellable *cancellable;
    char *window; /* for a chunk, after the end of the one before */
    guint64 count;
} Search;

static gboolean
search_next(Search *search, guint64 size, GError **error)
{
    gsize overlap = strlen(search->text) - 1;
    gsize held = 0;
    for (guint64 done = 0; done < size; done += CHUNK_SIZE) {
        gsize count = MIN(size - done, CHUNK_SIZE);
        if (!ws_check_cancelled(search->cancellable, error) ||
            !ws_input_read(search->input, search->window + held, count, error))
            return FALSE;
        gsize filled = held + count;
        search->count += count_in(search->window, filled, search->text);
        held = MIN(filled, overlap);
        memmove(search->window, search->window + filled - held, held);
    }
    return TRUE;
}

gboolean
ws_file_count(WsStore *store, const WsEntry *entry, const char *text, guint64 *out_count,
              GCancellable *cancellable, GError **error)
{
    *out_count = 0;
    if (entry != NULL && S_ISLNK(entry->mode))
        *out_count = count_in(entry->link_target, strlen(entry->link_target), text);
    if (entry == NULL || !S_ISREG(entry->mode))
        return TRUE;

    g_autoptr(GInputStream) input = ws_folder_open_file(store, entry, error);
    g_autofree char *window = g_malloc(strlen(text) + MIN(entry->size, CHUNK_SIZE));
    Search search = {input, text, cancellable, window, 0};
    /* In a packed file, bytes that are stored side by side may have a hole between them. */
    guint gaps = ws_content_is_packed(entry) ? ws_entry_count_holes(entry) : 0;
    for (guint i = 0; input != NULL && i <= gaps; i++) {
        guint64 size = gaps > 0 ? ws_content_data_range(entry, i).length : entry->size;
        if (!search_next(&search, size, error))
            return FALSE;
    }
    *out_count = search.count;
    return input != NULL;
}

char *
ws_file_checksum(WsStore *store, const WsEntry *file, GChecksumType type, GCancellable *cancellable,
                 GError **error)
{
    g_autoptr(GInputStream) input = ws_file_open(store, file, error);
    g_autoptr(GChecksum) checksum = g_checksum_new(type);
    g_autofree guint8 *chunk = g_malloc(CHUNK_SIZE);
    for (guint64 done = 0; input != NULL && done < file->size; done += CHUNK_SIZE) {
        gsize count = MIN(file->size - done, CHUNK_SIZE);
        if (!ws_check_cancelled(cancellable, error) || !ws_input_read(input, chunk, count, error))
            return NULL;
        g_checksum_update(checksum, chunk, (gssize)count);
    }
    return input != NULL ? g_strdup(g_checksum_get_string(checksum)) : NULL;
}
