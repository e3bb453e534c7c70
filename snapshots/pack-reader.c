/* The reading half of pack.h. */
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/json.h"
#include "snapshots/commit/receiver.h"
#include "snapshots/failure.h"
#include "snapshots/pack.h"
#include "snapshots/sha256.h"

#define CHUNK_SIZE (256 * 1024)
#define TRAILER_SIZE (WS_CHECKSUM_SIZE - 1)

struct WsPackReader {
    WsStore *store;
    GCancellable *cancellable;
    GInputStream *plain;
    GHashTable *commits; /* those that have been read */
    GHashTable *plain_folders;
};

static gboolean
fill_from_file(gpointer fd, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    gssize count = ws_fd_read_all(GPOINTER_TO_INT(fd), buffer, size);
    return count < 0 ? ws_fail_errno(error, "cannot read it")
                     : (gsize)count == size || ws_fail(error, WS_ERROR_CORRUPT, "it is cut short");
}

/* Gives the length of the first line, or 0. */
static gsize
check_format(int fd, GError **error)
{
    char line[sizeof WS_PACK_MAGIC + 10] = "";
    guint64 format = 0;
    char *end = pread(fd, line, sizeof line - 1, 0) > 0 ? strchr(line, '\n') : NULL;
    if (end != NULL)
        *end = '\0';
    if (end == NULL || !g_str_has_prefix(line, WS_PACK_MAGIC) ||
        !g_ascii_string_to_unsigned(line + strlen(WS_PACK_MAGIC), 10, 1, G_MAXINT, &format, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "it was not made by `workspace export`");
    if (format > WS_PACK_FORMAT)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "it has format %u, and this workspaced reads up to %d; upgrade it",
                       (guint)format, WS_PACK_FORMAT);
    return end + 1 - line;
}

static gboolean
check_trailer(int fd, guint64 size, GCancellable *cancellable, GError **error)
{
    g_autoptr(WsSha256) digest = ws_sha256_new();
    g_autofree guint8 *chunk = g_malloc(CHUNK_SIZE);
    lseek(fd, 0, SEEK_SET);
    for (guint64 done = 0; done < size; done += CHUNK_SIZE) {
        gsize count = MIN(size - done, CHUNK_SIZE);
        if (!ws_check_cancelled(cancellable, error) ||
            !fill_from_file(GINT_TO_POINTER(fd), 0, chunk, count, error))
            return FALSE;
        ws_sha256_add(digest, chunk, count);
    }
    char checksum[WS_CHECKSUM_SIZE];
    ws_sha256_finish(digest, checksum);
    return fill_from_file(GINT_TO_POINTER(fd), 0, chunk, TRAILER_SIZE, error) &&
           (memcmp(chunk, checksum, TRAILER_SIZE) == 0 ||
            ws_fail(error, WS_ERROR_CORRUPT, "it is damaged or cut short: its checksum is wrong"));
}

WsPackReader *
ws_pack_reader_open(WsStore *store, int fd, GCancellable *cancellable, GError **error)
{
    gsize start = check_format(fd, error);
    off_t end = lseek(fd, 0, SEEK_END) - TRAILER_SIZE;
    if (start == 0 || !check_trailer(fd, MAX(end, (off_t)start), cancellable, error))
        return NULL;

    lseek(fd, (off_t)start, SEEK_SET);
    g_autoptr(GInputStream) file =
        ws_input_new(end - start, fill_from_file, GINT_TO_POINTER(fd), NULL);
    g_autoptr(GInputStream) compressed = g_buffered_input_stream_new_sized(file, CHUNK_SIZE);
    g_autoptr(GZlibDecompressor) zlib = g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB);
    g_autoptr(GInputStream) plain = g_converter_input_stream_new(compressed, G_CONVERTER(zlib));
    WsPackReader *self = g_new(WsPackReader, 1);
    *self = (WsPackReader){store, cancellable, g_buffered_input_stream_new(plain),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return self;
}

void
ws_pack_reader_free(WsPackReader *self)
{
    g_object_unref(self->plain);
    g_hash_table_unref(self->commits);
    g_hash_table_unref(self->plain_folders);
    g_free(self);
}

static gboolean
take(gpointer data, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    WsPackReader *self = data;
    return ws_check_cancelled(self->cancellable, error) &&
           ws_input_read(self->plain, buffer, size, error);
}

char *
ws_pack_read_text(WsPackReader *self, GError **error)
{
    guint32 size = 0;
    if (!take(self, 0, (guint8 *)&size, sizeof size, error))
        return NULL;
    if (size > WS_PACK_MAX_TEXT)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "a description in it is too long");
    g_autofree char *text = g_malloc0(size + 1);
    return take(self, 0, (guint8 *)text, size, error) ? g_steal_pointer(&text) : NULL;
}

static gboolean
load_base(WsPackReader *self, json_object *heading, WsEntry **out_top, GError **error)
{
    g_auto(WsJsonReader) reader = ws_json_reader(heading);
    g_autofree char *base = ws_json_read_string(&reader, "base");
    if (base != NULL && !g_hash_table_contains(self->commits, base))
        return ws_fail(error, WS_ERROR_CORRUPT, "a commit rests on one that is not in the file");
    return ws_json_reader_finish(&reader, error) &&
           (base == NULL || (*out_top = ws_commit_load_top(self->store, base, error)) != NULL);
}

gboolean
ws_pack_read_commit(WsPackReader *self, const char *commit, guint64 disk_size, GError **error)
{
    g_autofree char *text = ws_pack_read_text(self, error);
    g_autoptr(json_object) heading = text == NULL ? NULL : ws_json_parse(text, strlen(text), error);
    g_autoptr(WsCommitInfo) info = heading == NULL ? NULL : ws_commit_info_read(heading, error);
    g_autoptr(WsEntry) base = NULL;
    if (info == NULL || !load_base(self, heading, &base, error))
        return FALSE;
    g_autoptr(WsTransaction) transaction =
        ws_transaction_begin(self->store, self->cancellable, error);
    if (transaction == NULL)
        return FALSE;

    g_autoptr(WsCommitWriter) writer = ws_commit_writer_new(transaction, base);
    WsReceiver receiver = {self->store, writer,    take,
                           self,        disk_size, .plain_folders = self->plain_folders};
    g_autofree char *made = ws_receiver_run(&receiver, error)
                                ? ws_commit_writer_finish(writer, info, NULL, error)
                                : NULL;
    if (made == NULL)
        return FALSE;
    if (!g_str_equal(made, commit))
        return ws_fail(error, WS_ERROR_CORRUPT, "commit %.64s is not what it claims to be", commit);
    g_hash_table_add(self->commits, g_steal_pointer(&made));
    return TRUE;
}

gboolean
ws_pack_reader_finish(WsPackReader *self, GError **error)
{
    gssize count = g_input_stream_read(self->plain, &(char){0}, 1, self->cancellable, error);
    return count < 0 ? ws_adopt(error, WS_ERROR_CORRUPT)
                     : count == 0 || ws_fail(error, WS_ERROR_CORRUPT, "it goes on after its end");
}
