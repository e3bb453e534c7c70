#include "snapshots/capture.h"

#include "snapshots/commit/writer.h"
#include "snapshots/failure.h"
#include "snapshots/reader-process.h"
#include "snapshots/reader/protocol.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"
#include "snapshots/stream/record.h"

/* A reader may send twice the disk's size, where each entry counts for this much besides its record
 * and its data. An honest one stays below that. */
#define ENTRY_COST 256

typedef struct {
    WsReaderProcess *reader;
    WsCommitWriter *writer;
    WsSink *sink;
    guint64 allowance;
    WsCaptureStats stats;
} Capture;

static gboolean
fill_from_reader(gpointer reader, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    return ws_reader_process_read(reader, buffer, size, error);
}

static gboolean
spend(Capture *self, guint64 bytes, GError **error)
{
    if (bytes > self->allowance)
        return ws_fail(error, WS_ERROR_CORRUPT, "the reader sends more than the disk can hold");
    self->allowance -= bytes;
    return TRUE;
}

static WsEntry *
receive_record(Capture *self, guint32 size, GError **error)
{
    if (size > WS_READER_MAX_RECORD)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "an entry is too large");
    g_autofree guint8 *record = g_malloc(size);
    if (!spend(self, ENTRY_COST + size, error) ||
        !ws_reader_process_read(self->reader, record, size, error))
        return NULL;

    WsRecordInput input = {record, size};
    g_autoptr(WsEntry) entry = ws_record_parse(&input, error);
    if (entry != NULL && input.size > 0)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "an entry is malformed");
    return g_steal_pointer(&entry);
}

static gboolean
add_file(Capture *self, const WsEntry *file, GError **error)
{
    if (!spend(self, ws_content_data_size(file), error))
        return FALSE;
    g_autoptr(GInputStream) content =
        ws_input_new(ws_content_stored_size(file), fill_from_reader, self->reader, NULL);
    self->stats.files_read++;
    self->stats.bytes_read += ws_content_data_size(file);
    return self->sink->add(self->sink, file, content, error);
}

static gboolean
add_unchanged_file(Capture *self, WsEntry *file, GError **error)
{
    const WsEntry *old = ws_commit_writer_find_old(self->writer, file->name);
    if (!S_ISREG(file->mode) || old == NULL || !ws_entry_same_shape(old, file))
        return ws_fail(error, WS_ERROR_CORRUPT, "the parent commit has no such file as \"%s\"",
                       file->name);
    g_strlcpy(file->object, old->object, sizeof file->object);
    self->stats.files_reused++;
    return self->sink->add(self->sink, file, NULL, error);
}

static gboolean
receive_frame(Capture *self, GError **error)
{
    WsReaderFrame frame;
    if (!ws_reader_process_read(self->reader, &frame, sizeof frame, error))
        return FALSE;
    if (frame.kind == WS_READER_LEAVE)
        return self->sink->leave(self->sink, error);

    g_autoptr(WsEntry) entry = receive_record(self, frame.record_size, error);
    if (entry == NULL)
        return FALSE;
    self->stats.entries++;
    switch (frame.kind) {
    case WS_READER_ENTRY:
        return self->sink->add(self->sink, entry, NULL, error);
    case WS_READER_FILE:
        return add_file(self, entry, error);
    case WS_READER_UNCHANGED:
        return add_unchanged_file(self, entry, error);
    default:
        return ws_fail(error, WS_ERROR_CORRUPT, "the reader sends an unknown frame");
    }
}

static gboolean
receive_disk(Capture *self, const WsCaptureRequest *request, GError **error)
{
    struct stat base;
    if (stat(request->layers[0], &base) < 0)
        return ws_fail_errno(error, "cannot open %s", request->layers[0]);
    self->allowance = 2 * (guint64)base.st_size;

    while (!ws_commit_writer_is_complete(self->writer)) {
        if (!receive_frame(self, error))
            return FALSE;
    }
    return ws_reader_process_finish(self->reader, error);
}

static gboolean
check_request(const WsCaptureRequest *request, GError **error)
{
    guint count = g_strv_length((GStrv)request->layers);
    if (count == 0 || count > WS_READER_MAX_LAYERS)
        return ws_fail(error, WS_ERROR_INVALID, "a disk has from 1 to %d layers",
                       WS_READER_MAX_LAYERS);
    if (request->parent_commit != NULL && request->parent_depth > count)
        return ws_fail(error, WS_ERROR_INVALID, "the parent has more layers than the disk");
    if (request->history_parent != NULL &&
        !ostree_validate_checksum_string(request->history_parent, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "the parent in history is not a commit");
    return ws_store_check_ref(request->ref, error);
}

char *
ws_capture(WsStore *store, const WsCaptureRequest *request, WsCaptureStats *out_stats,
           GCancellable *cancellable, GError **error)
{
    if (!check_request(request, error))
        return NULL;
    g_autoptr(WsEntry) parent = NULL;
    if (request->parent_commit != NULL) {
        parent = ws_commit_load_top(store, request->parent_commit, error);
        if (parent == NULL)
            return NULL;
    }
    g_autoptr(WsReaderProcess) reader = ws_reader_process_start(request, cancellable, error);
    g_autoptr(WsTransaction) transaction =
        reader == NULL ? NULL : ws_transaction_begin(store, cancellable, error);
    if (transaction == NULL)
        return NULL;

    g_autoptr(WsCommitWriter) writer = ws_commit_writer_new(transaction, parent);
    Capture capture = {.reader = reader, .writer = writer, .sink = ws_commit_writer_sink(writer)};
    if (!receive_disk(&capture, request, error)) {
        g_prefix_error(error, "cannot capture the disk: ");
        return NULL;
    }

    WsCommitInfo info = {
        .parent = request->history_parent,
        .subject = request->subject,
        .time = request->time,
        .workspace_id = request->workspace_id,
        .plan_json = request->plan_json,
    };
    char *commit = ws_commit_writer_finish(writer, &info, request->ref, error);
    if (commit != NULL && out_stats != NULL)
        *out_stats = capture.stats;
    return commit;
}
