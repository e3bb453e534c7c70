#include "snapshots/capture.h"

#include "snapshots/commit/receiver.h"
#include "snapshots/failure.h"
#include "snapshots/reader-process.h"
#include "snapshots/reader/protocol.h"

static gboolean
fill_from_reader(gpointer reader, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    return ws_reader_process_read(reader, buffer, size, error);
}

static gboolean
receive_disk(WsReceiver *receiver, const WsCaptureRequest *request, GError **error)
{
    struct stat base;
    if (stat(request->layers[0], &base) < 0)
        return ws_fail_errno(error, "cannot open %s", request->layers[0]);
    receiver->disk_size = base.st_size;
    return ws_receiver_run(receiver, error) && ws_reader_process_finish(receiver->source, 0, error);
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
    return request->ref == NULL || ws_store_check_ref(request->ref, error);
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
    WsReaderJob job = {request->reader_path,
                       request->confine,
                       "scan",
                       request->layers,
                       parent != NULL ? request->parent_depth : 0,
                       -1};
    g_autoptr(WsReaderProcess) reader = ws_reader_process_start(&job, cancellable, error);
    g_autoptr(WsTransaction) transaction =
        reader == NULL ? NULL : ws_transaction_begin(store, cancellable, error);
    if (transaction == NULL)
        return NULL;

    g_autoptr(WsCommitWriter) writer = ws_commit_writer_new(transaction, parent);
    WsReceiver receiver = {store, writer, fill_from_reader, .source = reader};
    if (!receive_disk(&receiver, request, error)) {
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
        *out_stats = receiver.stats;
    return commit;
}
