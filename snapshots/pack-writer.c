/* The writing half of pack.h. */
#include <string.h>

#include "common/json.h"
#include "snapshots/commit/commit.h"
#include "snapshots/commit/folder.h"
#include "snapshots/failure.h"
#include "snapshots/pack.h"
#include "snapshots/sha256.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"
#include "snapshots/stream/item.h"
#include "snapshots/stream/record.h"

#define CHUNK_SIZE (256 * 1024)

struct WsPackWriter {
    WsStore *store;
    WsPackOutput output;
    gpointer data;
    GCancellable *cancellable;
    WsSha256 *digest;
    GOutputStream *compressed; /* in memory, until there is a chunk of it */
    GOutputStream *plain;
    GHashTable *link_groups; /* those that the present commit has sent */
    guint8 chunk[CHUNK_SIZE];
};

WsPackWriter *
ws_pack_writer_new(WsStore *store, WsPackOutput output, gpointer data, GCancellable *cancellable)
{
    static const char first_line[] = WS_PACK_MAGIC G_STRINGIFY(WS_PACK_FORMAT) "\n";
    WsPackWriter *self = g_new(WsPackWriter, 1);
    self->store = store;
    self->output = output;
    self->data = data;
    self->cancellable = cancellable;
    self->digest = ws_sha256_new();
    self->link_groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->compressed = g_memory_output_stream_new_resizable();
    g_output_stream_write(self->compressed, first_line, strlen(first_line), NULL, NULL);
    g_autoptr(GZlibCompressor) zlib = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, 1);
    self->plain = g_converter_output_stream_new(self->compressed, G_CONVERTER(zlib));
    g_filter_output_stream_set_close_base_stream(G_FILTER_OUTPUT_STREAM(self->plain), FALSE);
    return self;
}

void
ws_pack_writer_free(WsPackWriter *self)
{
    g_object_unref(self->plain);
    g_object_unref(self->compressed);
    g_hash_table_unref(self->link_groups);
    ws_sha256_free(self->digest);
    g_free(self);
}

/* Passes on what has been compressed, if that is at least @least bytes. */
static gboolean
pass_on(WsPackWriter *self, gsize least, GError **error)
{
    gsize size = g_seekable_tell(G_SEEKABLE(self->compressed));
    const void *bytes = g_memory_output_stream_get_data(G_MEMORY_OUTPUT_STREAM(self->compressed));
    if (size < least)
        return TRUE;
    ws_sha256_add(self->digest, bytes, size);
    g_seekable_seek(G_SEEKABLE(self->compressed), 0, G_SEEK_SET, NULL, NULL);
    return self->output(bytes, size, self->data, error);
}

static gboolean
put(WsPackWriter *self, const void *bytes, gsize size, GError **error)
{
    if (size > 0 &&
        !g_output_stream_write_all(self->plain, bytes, size, NULL, self->cancellable, error))
        return ws_adopt(error, WS_ERROR_FAILED);
    return pass_on(self, CHUNK_SIZE, error);
}

gboolean
ws_pack_write_text(WsPackWriter *self, const char *text, GError **error)
{
    gsize size = strlen(text);
    if (size > WS_PACK_MAX_TEXT)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "the history is too long; prune some of it");
    return put(self, &(guint32){size}, sizeof(guint32), error) && put(self, text, size, error);
}

static gboolean
put_item(WsPackWriter *self, WsItemKind kind, const WsEntry *entry, GError **error)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    if (entry != NULL)
        ws_record_append(record, entry);
    return put(self, &(WsItemHeader){kind, record->len}, sizeof(WsItemHeader), error) &&
           put(self, record->data, record->len, error);
}

static gboolean
put_file(WsPackWriter *self, const WsEntry *file, GError **error)
{
    g_autoptr(GInputStream) content = ws_folder_open_file(self->store, file, error);
    if (content == NULL || !put_item(self, WS_ITEM_FILE, file, error))
        return FALSE;
    guint64 size = ws_content_stored_size(file);
    for (guint64 done = 0; done < size; done += CHUNK_SIZE) {
        gsize count = MIN(size - done, CHUNK_SIZE);
        if (!ws_input_read(content, self->chunk, count, error) ||
            !put(self, self->chunk, count, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
put_leaf(WsPackWriter *self, const WsEntry *entry, const WsEntry *old, GError **error)
{
    gboolean is_first = entry->link_group == NULL ||
                        g_hash_table_add(self->link_groups, g_strdup(entry->link_group));
    if (!S_ISREG(entry->mode) || !is_first)
        return put_item(self, WS_ITEM_ENTRY, entry, error);
    if (old != NULL && ws_entry_same_shape(old, entry) && ws_entry_same_objects(old, entry))
        return put_item(self, WS_ITEM_UNCHANGED, entry, error);
    return put_file(self, entry, error);
}

/* @old is what the base has at the same path, or NULL. */
static gboolean
put_entry(WsPackWriter *self, const WsEntry *entry, const WsEntry *old, GError **error)
{
    if (!S_ISDIR(entry->mode))
        return put_leaf(self, entry, old, error);
    gboolean had_folder = old != NULL && S_ISDIR(old->mode);
    if (had_folder && ws_entry_same_objects(old, entry) && entry->name[0] != '\0')
        return put_item(self, WS_ITEM_SAME_FOLDER, entry, error);

    g_autoptr(GPtrArray) before =
        had_folder ? ws_folder_load(self->store, old, error) : ws_entries_new();
    g_autoptr(GPtrArray) entries =
        before == NULL ? NULL : ws_folder_load(self->store, entry, error);
    if (entries == NULL || !put_item(self, WS_ITEM_ENTRY, entry, error))
        return FALSE;
    for (guint i = 0; i < entries->len; i++) {
        const WsEntry *child = entries->pdata[i];
        if (!put_entry(self, child, ws_entries_find(before, child->name), error))
            return FALSE;
    }
    return put_item(self, WS_ITEM_LEAVE, NULL, error);
}

gboolean
ws_pack_write_commit(WsPackWriter *self, const char *commit, const char *base, GError **error)
{
    g_autoptr(json_object) heading = ws_commit_describe(self->store, commit, error);
    g_autoptr(WsEntry) top =
        heading == NULL ? NULL : ws_commit_load_top(self->store, commit, error);
    g_autoptr(WsEntry) old = NULL;
    if (top == NULL ||
        (base != NULL && (old = ws_commit_load_top(self->store, base, error)) == NULL))
        return FALSE;
    ws_json_set_string(heading, "base", base);
    g_autofree char *text = ws_json_format(heading, FALSE);
    g_hash_table_remove_all(self->link_groups);
    return ws_pack_write_text(self, text, error) && put_entry(self, top, old, error);
}

gboolean
ws_pack_writer_finish(WsPackWriter *self, GError **error)
{
    if (!g_output_stream_close(self->plain, self->cancellable, error))
        return ws_adopt(error, WS_ERROR_FAILED);
    if (!pass_on(self, 1, error))
        return FALSE;
    char checksum[WS_CHECKSUM_SIZE];
    ws_sha256_finish(self->digest, checksum);
    return self->output(checksum, strlen(checksum), self->data, error);
}
