#include "workspaced/api/uploads.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "workspaced/api/reply.h"

#define LIFETIME_S 600

struct WsUploads {
    char *folder;
    GMutex lock;
    GHashTable *files; /* descriptors by id */
};

typedef struct {
    WsUploads *uploads;
    char *id;
    int fd;
    GError *error;
} Upload;

WsUploads *
ws_uploads_new(const char *folder)
{
    WsUploads *uploads = g_new0(WsUploads, 1);
    uploads->folder = g_strdup(folder);
    uploads->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return uploads;
}

static void
upload_clear(gpointer data)
{
    Upload *upload = data;
    ws_fd_clear(&upload->fd);
    g_clear_error(&upload->error);
    g_free(upload->id);
}

static void
upload_unref(gpointer upload)
{
    g_rc_box_release_full(upload, upload_clear);
}

static void
on_chunk(SoupServerMessage *message, GBytes *chunk, gpointer data)
{
    Upload *upload = data;
    if (upload->error == NULL &&
        !ws_fd_write_all(upload->fd, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk)))
        ws_error_set_errno(&upload->error, "cannot store the source in %s",
                           upload->uploads->folder);
}

static gboolean
on_expired(gpointer data)
{
    const Upload *upload = data;
    int unclaimed = ws_uploads_take(upload->uploads, upload->id, NULL);
    ws_fd_clear(&unclaimed);
    return G_SOURCE_REMOVE;
}

static void
on_body(SoupServerMessage *message, gpointer data)
{
    Upload *upload = data;
    WsUploads *uploads = upload->uploads;
    g_autoptr(json_object) result = json_object_new_object();
    ws_json_set_string(result, "id", upload->id);
    ws_reply_now(message, result, upload->error);
    if (upload->error != NULL)
        return;
    g_timeout_add_seconds_full(G_PRIORITY_LOW, LIFETIME_S, on_expired, g_rc_box_acquire(upload),
                               upload_unref);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&uploads->lock);
    g_hash_table_insert(uploads->files, g_strdup(upload->id),
                        GINT_TO_POINTER(g_steal_fd(&upload->fd)));
}

void
ws_uploads_receive(WsUploads *uploads, SoupServerMessage *message)
{
    Upload *upload = g_rc_box_new0(Upload);
    upload->uploads = uploads;
    upload->id = g_uuid_string_random();
    g_autofree char *path = g_build_filename(uploads->folder, upload->id, NULL);
    upload->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (upload->fd < 0 || unlink(path) < 0)
        ws_error_set_errno(&upload->error, "cannot store the source in %s", uploads->folder);

    /* The status keeps the routes from seeing the message; on_body() sets the real one. */
    soup_server_message_set_status(message, SOUP_STATUS_ACCEPTED, NULL);
    g_object_set_data_full(G_OBJECT(message), "upload", upload, upload_unref);
    g_signal_connect(message, "got-chunk", G_CALLBACK(on_chunk), upload);
    g_signal_connect(message, "got-body", G_CALLBACK(on_body), upload);
}

int
ws_uploads_take(WsUploads *uploads, const char *id, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&uploads->lock);
    g_autofree gpointer key = NULL;
    gpointer fd = NULL;
    if (!g_hash_table_steal_extended(uploads->files, id, &key, &fd)) {
        ws_error_set(error, WS_ERROR_NOT_FOUND, "the upload has been used, or has expired");
        return -1;
    }
    lseek(GPOINTER_TO_INT(fd), 0, SEEK_SET);
    return GPOINTER_TO_INT(fd);
}

GArray *
ws_uploads_take_all(WsUploads *uploads, GStrv ids, GError **error)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)ws_fd_clear);
    for (; ids != NULL && *ids != NULL; ids++) {
        int fd = ws_uploads_take(uploads, *ids, error);
        if (fd < 0)
            return NULL;
        g_array_append_val(fds, fd);
    }
    return g_steal_pointer(&fds);
}
