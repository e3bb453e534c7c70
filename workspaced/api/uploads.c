#include "workspaced/api/uploads.h"

#include <unistd.h>

#include "common/fd.h"
#include "common/files.h"
#include "workspaced/api/reply.h"

#define LIFETIME_S 600
#define MAX_UPLOADS_OF_USER 256

struct WsUploads {
    char *folder;
    GMutex lock;
    GHashTable *files; /* by id: each Upload that is arriving, or waits to be taken */
};

typedef struct {
    WsUploads *uploads;
    const WsPermit *permit; /* while it arrives */
    char *id;
    char *user;
    int fd;
    guint64 size;
    gboolean is_whole;
    GError *error;
} Upload;

static void
upload_clear(gpointer data)
{
    Upload *upload = data;
    ws_fd_clear(&upload->fd);
    g_clear_error(&upload->error);
    g_free(upload->id);
    g_free(upload->user);
}

static void
upload_unref(gpointer upload)
{
    g_atomic_rc_box_release_full(upload, upload_clear);
}

WsUploads *
ws_uploads_new(const char *folder)
{
    WsUploads *uploads = g_new0(WsUploads, 1);
    uploads->folder = g_strdup(folder);
    uploads->files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, upload_unref);
    return uploads;
}

static void
discard(Upload *upload)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&upload->uploads->lock);
    ws_fd_clear(&upload->fd);
    g_hash_table_remove(upload->uploads->files, upload->id);
}

static gboolean
check_room(const Upload *upload, GError **error)
{
    const WsCaller *caller = &upload->permit->caller;
    guint64 size = 0;
    guint count = 0;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&upload->uploads->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, upload->uploads->files);
    for (gpointer other; g_hash_table_iter_next(&each, NULL, &other);) {
        gboolean is_theirs = g_str_equal(((const Upload *)other)->user, upload->user);
        size += is_theirs ? ((const Upload *)other)->size : 0;
        count += is_theirs;
    }
    if (count > MAX_UPLOADS_OF_USER && !caller->is_local)
        return ws_fail(error, WS_ERROR_EXHAUSTED,
                       "%s has %d uploads that nothing has used; they expire in 10 minutes",
                       upload->user, MAX_UPLOADS_OF_USER);
    return size <= caller->max_disk ||
           ws_fail(error, WS_ERROR_EXHAUSTED,
                   "the uploads of %s are larger than their quota for disk, %" G_GUINT64_FORMAT "M",
                   upload->user, caller->max_disk >> 20);
}

static void
on_chunk(SoupServerMessage *message, GBytes *chunk, gpointer data)
{
    Upload *upload = data;
    if (upload->error != NULL)
        return;
    upload->size += g_bytes_get_size(chunk);
    if (upload->permit->loss != NULL)
        upload->error = g_error_copy(upload->permit->loss);
    else if (check_room(upload, &upload->error) &&
             !ws_fd_write_all(upload->fd, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk)))
        ws_error_set_errno(&upload->error, "cannot store the source in %s",
                           upload->uploads->folder);
    if (upload->error != NULL)
        discard(upload);
}

static gboolean
on_expired(gpointer upload)
{
    discard(upload);
    return G_SOURCE_REMOVE;
}

static void
on_body(SoupServerMessage *message, gpointer data)
{
    Upload *upload = data;
    g_autoptr(json_object) result = json_object_new_object();
    ws_json_set_string(result, "id", upload->id);
    ws_reply_now(message, result, upload->error);
    if (upload->error != NULL)
        return;
    g_timeout_add_seconds_full(G_PRIORITY_LOW, LIFETIME_S, on_expired,
                               g_atomic_rc_box_acquire(upload), upload_unref);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&upload->uploads->lock);
    upload->is_whole = TRUE;
}

static void
on_message_gone(gpointer data)
{
    Upload *upload = data;
    if (!upload->is_whole)
        discard(upload);
    upload_unref(upload);
}

void
ws_uploads_receive(WsUploads *uploads, SoupServerMessage *message, const WsPermit *permit)
{
    Upload *upload = g_atomic_rc_box_new(Upload);
    *upload = (Upload){.uploads = uploads,
                       .permit = permit,
                       .id = g_uuid_string_random(),
                       .user = g_strdup(permit->caller.user),
                       .fd = -1};
    g_mutex_lock(&uploads->lock);
    g_hash_table_insert(uploads->files, upload->id, g_atomic_rc_box_acquire(upload));
    g_mutex_unlock(&uploads->lock);
    if (!check_room(upload, &upload->error) ||
        (upload->fd = ws_open_unnamed_file(uploads->folder, &upload->error)) < 0)
        discard(upload);

    /* The status keeps the routes from seeing the message; on_body() sets the real one. */
    soup_server_message_set_status(message, SOUP_STATUS_ACCEPTED, NULL);
    g_object_set_data_full(G_OBJECT(message), "upload", upload, on_message_gone);
    g_signal_connect(message, "got-chunk", G_CALLBACK(on_chunk), upload);
    g_signal_connect(message, "got-body", G_CALLBACK(on_body), upload);
}

int
ws_uploads_take(WsUploads *uploads, const char *user, const char *id, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&uploads->lock);
    Upload *upload = g_hash_table_lookup(uploads->files, id);
    if (upload == NULL || !upload->is_whole || !g_str_equal(upload->user, user)) {
        ws_error_set(error, WS_ERROR_NOT_FOUND, "the upload has been used, or has expired");
        return -1;
    }
    int fd = g_steal_fd(&upload->fd);
    g_hash_table_remove(uploads->files, id);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

GArray *
ws_uploads_take_all(WsUploads *uploads, const char *user, GStrv ids, GError **error)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)ws_fd_clear);
    for (; ids != NULL && *ids != NULL; ids++) {
        int fd = ws_uploads_take(uploads, user, *ids, error);
        if (fd < 0)
            return NULL;
        g_array_append_val(fds, fd);
    }
    return g_steal_pointer(&fds);
}
