#include "snapshots/oci/unpack.h"

#include <archive.h>
#include <locale.h>
#include <string.h>

#include "snapshots/failure.h"
#include "snapshots/oci/tar-entry.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"

#define PROGRESS_STEP (4 * 1024 * 1024)

typedef struct {
    WsUnpacker *unpacker;
    WsBlob *blob;
    struct archive *archive;
    GError *read_error; /* why the blob failed libarchive */
} Layer;

/* The content of the file that the archive is at. */
typedef struct {
    Layer *layer;
    const WsEntry *entry;
    gboolean packed;
    guint next_range;
    WsRange wanted; /* what is left of the range that is being stored */

    const guint8 *block; /* libarchive's last piece of data, and where it belongs in the file */
    guint64 block_start;
    guint64 block_end;
} Content;

static la_ssize_t
read_blob(struct archive *archive, void *data, const void **out_buffer)
{
    Layer *layer = data;
    WsUnpacker *unpacker = layer->unpacker;
    if (layer->read_error != NULL || !ws_check_cancelled(unpacker->cancellable, &layer->read_error))
        return -1;
    gssize count = ws_blob_next(layer->blob, out_buffer, &layer->read_error);

    guint64 before = unpacker->bytes_done;
    unpacker->bytes_done = MIN(before + MAX(count, 0), unpacker->bytes_total);
    if (before == 0 || before / PROGRESS_STEP != unpacker->bytes_done / PROGRESS_STEP ||
        unpacker->bytes_done == unpacker->bytes_total)
        ws_progress_bytes(unpacker->progress, "Storing the image", unpacker->bytes_done,
                          unpacker->bytes_total);
    return count;
}

/* A warning is no failure: libarchive gives one for every name that is not ASCII. */
static gboolean
check(Layer *layer, int result, GError **error)
{
    if (result == ARCHIVE_OK || result == ARCHIVE_WARN || result == ARCHIVE_EOF)
        return TRUE;
    if (layer->read_error != NULL)
        return ws_fail(error, layer->read_error->code, "%s", layer->read_error->message);
    const char *reason = archive_error_string(layer->archive);
    return ws_fail(error, WS_ERROR_CORRUPT, "a layer is not a sound tar file: %s",
                   reason == NULL ? "it is damaged" : reason);
}

static gboolean
next_block(Content *content, GError **error)
{
    const void *block = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    int result = archive_read_data_block(content->layer->archive, &block, &size, &offset);
    content->block = block;
    content->block_start = result == ARCHIVE_EOF ? G_MAXUINT64 : (guint64)offset;
    content->block_end = result == ARCHIVE_EOF ? G_MAXUINT64 : content->block_start + size;
    return check(content->layer, result, error);
}

static gboolean
fill_content(gpointer data, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    Content *content = data;
    WsRange *wanted = &content->wanted;
    while (size > 0) {
        while (content->packed && wanted->length == 0)
            *wanted = ws_content_data_range(content->entry, content->next_range++);
        while (content->block_end <= wanted->offset) {
            if (!next_block(content, error))
                return FALSE;
        }

        gboolean in_gap = wanted->offset < content->block_start;
        guint64 available = (in_gap ? content->block_start : content->block_end) - wanted->offset;
        gsize count = MIN(MIN(size, wanted->length), available);
        if (in_gap)
            memset(buffer, 0, count);
        else
            memcpy(buffer, content->block + (wanted->offset - content->block_start), count);
        *wanted = (WsRange){wanted->offset + count, wanted->length - count};
        buffer += count;
        size -= count;
    }
    return TRUE;
}

static gboolean
store_content(Layer *layer, WsEntry *file, GError **error)
{
    Content content = {.layer = layer, .entry = file, .packed = ws_content_is_packed(file)};
    content.wanted.length = content.packed ? 0 : file->size;
    g_autoptr(GInputStream) input =
        ws_input_new(ws_content_stored_size(file), fill_content, &content, NULL);
    return ws_transaction_add_file(layer->unpacker->transaction, file, input, error);
}

static gboolean
apply_entry(Layer *layer, const char *path, struct archive_entry *header, GError **error)
{
    WsRootfs *rootfs = layer->unpacker->rootfs;
    if (ws_rootfs_is_whiteout(path))
        return ws_rootfs_add_whiteout(rootfs, path, error);
    if (archive_entry_hardlink(header) != NULL)
        return ws_rootfs_add_hard_link(rootfs, path, archive_entry_hardlink(header), error);

    g_autoptr(WsEntry) entry = ws_entry_from_tar(header, error);
    return entry != NULL && (!S_ISREG(entry->mode) || store_content(layer, entry, error)) &&
           ws_rootfs_add(rootfs, path, entry, error);
}

static gboolean
apply_archive(Layer *layer, GError **error)
{
    archive_read_support_filter_gzip(layer->archive);
    archive_read_support_filter_zstd(layer->archive);
    archive_read_support_format_tar(layer->archive);
    archive_read_support_format_empty(layer->archive);
    if (!check(layer, archive_read_open(layer->archive, layer, NULL, read_blob, NULL), error))
        return FALSE;

    for (;;) {
        struct archive_entry *header = NULL;
        int result = archive_read_next_header(layer->archive, &header);
        if (result == ARCHIVE_EOF)
            return TRUE;
        if (!check(layer, result, error) ||
            !ws_check_cancelled(layer->unpacker->cancellable, error))
            return FALSE;
        const char *path = archive_entry_pathname(header);
        if (path == NULL)
            return ws_fail(error, WS_ERROR_CORRUPT, "a layer has an entry without a name");
        if (!apply_entry(layer, path, header, error))
            return ws_fail_in(error, "%.200s", path);
    }
}

gboolean
ws_unpack_layer(WsUnpacker *unpacker, WsBlob *blob, GError **error)
{
    /* In a UTF-8 locale libarchive normalises names; in this one it leaves their bytes alone. */
    locale_t bytes_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t own_locale = uselocale(bytes_locale);

    g_autoptr(GError) failure = NULL;
    Layer layer = {unpacker, blob, archive_read_new(), NULL};
    ws_rootfs_begin_layer(unpacker->rootfs);
    apply_archive(&layer, &failure);
    archive_read_free(layer.archive);
    g_clear_error(&layer.read_error);
    uselocale(own_locale);
    freelocale(bytes_locale);

    /* If the digest is wrong too, that explains a damaged archive better. */
    if ((failure == NULL || failure->code == WS_ERROR_CORRUPT) && !ws_blob_verify(blob, error))
        return FALSE;
    return failure == NULL || ws_fail(error, failure->code, "%s", failure->message);
}
