#include "snapshots/commit/receiver.h"

#include "common/error.h"
#include "snapshots/commit/folder.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/item.h"
#include "snapshots/stream/record.h"

/* A source may send twice the disk's size, where each entry counts for this much besides its record
 * and its data. An honest one stays below that. */
#define ENTRY_COST 256

static gboolean
spend(WsReceiver *self, guint64 bytes, GError **error)
{
    self->spent += bytes;
    return self->spent <= 2 * self->disk_size ||
           ws_fail(error, WS_ERROR_CORRUPT, "it sends more than the disk can hold");
}

static gboolean
add(WsReceiver *self, const WsEntry *entry, GInputStream *content, GError **error)
{
    WsSink *sink = ws_commit_writer_sink(self->writer);
    return sink->add(sink, entry, content, error);
}

static gboolean
leave(WsReceiver *self, GError **error)
{
    WsSink *sink = ws_commit_writer_sink(self->writer);
    return sink->leave(sink, error);
}

static WsEntry *
receive_record(WsReceiver *self, guint32 size, GError **error)
{
    if (size > WS_ITEM_MAX_RECORD)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "an entry is too large");
    g_autofree guint8 *record = g_malloc(size);
    if (!spend(self, ENTRY_COST + size, error) || !self->read(self->source, 0, record, size, error))
        return NULL;

    WsRecordInput input = {record, size};
    g_autoptr(WsEntry) entry = ws_record_parse(&input, error);
    if (entry != NULL && input.size > 0)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "an entry is malformed");
    return g_steal_pointer(&entry);
}

static gboolean
add_file(WsReceiver *self, const WsEntry *file, GError **error)
{
    if (!spend(self, ws_content_data_size(file), error))
        return FALSE;
    g_autoptr(GInputStream) content =
        ws_input_new(ws_content_stored_size(file), self->read, self->source, NULL);
    self->stats.files_read++;
    self->stats.bytes_read += ws_content_data_size(file);
    /* The sender cannot know of a first name in a folder that it did not open. */
    if (!self->repeats_content || !ws_commit_writer_has_link(self->writer, file))
        return add(self, file, content, error);
    g_autoptr(GError) failure = NULL;
    while (g_input_stream_skip(content, G_MAXINT, NULL, &failure) > 0)
        continue;
    if (failure == NULL)
        return add(self, file, NULL, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean
add_unchanged_file(WsReceiver *self, WsEntry *file, GError **error)
{
    const WsEntry *old = ws_commit_writer_find_old(self->writer, file->name);
    if (!S_ISREG(file->mode) || old == NULL || !ws_entry_same_shape(old, file))
        return ws_fail(error, WS_ERROR_CORRUPT, "the parent commit has no such file as \"%s\"",
                       file->name);
    g_strlcpy(file->object, old->object, sizeof file->object);
    self->stats.files_reused++;
    return add(self, file, NULL, error);
}

/* Hard links go through the writer one by one, so that it sees all names of each file agree. */
static gboolean
repeat_folder(WsReceiver *self, const WsEntry *folder, GError **error)
{
    if (ws_store_knows_plain(self->store, folder->side_tree))
        return ws_commit_writer_add_stored(self->writer, folder, error);
    g_autoptr(GPtrArray) entries = ws_folder_load(self->store, folder, error);
    if (entries == NULL || !add(self, folder, NULL, error))
        return FALSE;

    for (guint i = 0; i < entries->len; i++) {
        const WsEntry *entry = entries->pdata[i];
        if (S_ISDIR(entry->mode) ? !repeat_folder(self, entry, error)
                                 : !add(self, entry, NULL, error))
            return FALSE;
    }
    return leave(self, error);
}

static gboolean
add_same_folder(WsReceiver *self, WsEntry *folder, GError **error)
{
    const WsEntry *old = ws_commit_writer_find_old(self->writer, folder->name);
    if (!S_ISDIR(folder->mode) || old == NULL || !S_ISDIR(old->mode) || old->name[0] == '\0')
        return ws_fail(error, WS_ERROR_CORRUPT, "the parent commit has no such folder as \"%s\"",
                       folder->name);
    g_strlcpy(folder->object, old->object, sizeof folder->object);
    g_strlcpy(folder->side_tree, old->side_tree, sizeof folder->side_tree);
    return repeat_folder(self, folder, error);
}

static gboolean
receive_item(WsReceiver *self, GError **error)
{
    WsItemHeader header;
    if (!self->read(self->source, 0, (guint8 *)&header, sizeof header, error))
        return FALSE;
    if (header.kind == WS_ITEM_LEAVE)
        return leave(self, error);

    g_autoptr(WsEntry) entry = receive_record(self, header.record_size, error);
    if (entry == NULL)
        return FALSE;
    self->stats.entries++;
    if (header.kind == WS_ITEM_ENTRY)
        return add(self, entry, NULL, error);
    if (header.kind == WS_ITEM_FILE)
        return add_file(self, entry, error);
    if (header.kind == WS_ITEM_UNCHANGED)
        return add_unchanged_file(self, entry, error);
    if (header.kind == WS_ITEM_SAME_FOLDER)
        return add_same_folder(self, entry, error);
    return ws_fail(error, WS_ERROR_CORRUPT, "it sends an unknown frame");
}

gboolean
ws_receiver_run(WsReceiver *self, GError **error)
{
    while (!ws_commit_writer_is_complete(self->writer)) {
        if (!receive_item(self, error))
            return FALSE;
    }
    return TRUE;
}
