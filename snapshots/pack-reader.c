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
#define MAX_HEADING_MEMBERS 64
#define TRAILER_SIZE (WS_CHECKSUM_SIZE - 1)

struct WsPackReader {
    WsStore *store;
    GCancellable *cancellable;
    GBufferedInputStream *compressed;
    GConverter *zlib;
    gboolean is_finished; /* zlib has seen its stream end */
    GHashTable *commits;  /* those that have been read */
    gsize start;          /* of what is unread in the buffer */
    gsize end;
    guint8 plain[CHUNK_SIZE];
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
    WsPackReader *self = g_new0(WsPackReader, 1);
    self->store = store;
    self->cancellable = cancellable;
    self->compressed = G_BUFFERED_INPUT_STREAM(g_buffered_input_stream_new_sized(file, CHUNK_SIZE));
    self->zlib = G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB));
    self->commits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return self;
}

void
ws_pack_reader_free(WsPackReader *self)
{
    g_object_unref(self->compressed);
    g_object_unref(self->zlib);
    g_hash_table_unref(self->commits);
    g_free(self);
}

/* What has not been decompressed yet is empty only at the end of the file. */
static const void *
peek_compressed(WsPackReader *self, gsize *out_size, GError **error)
{
    if (g_buffered_input_stream_get_available(self->compressed) == 0 &&
        g_buffered_input_stream_fill(self->compressed, -1, NULL, error) < 0)
        return ws_adopt_null(error, WS_ERROR_FAILED);
    return g_buffered_input_stream_peek_buffer(self->compressed, out_size);
}

/* Leaves the buffer empty only at the end. A GConverterInputStream would hide what follows that. */
static gboolean
refill(WsPackReader *self, GError **error)
{
    while (self->start == self->end && !self->is_finished) {
        gsize size = 0;
        const void *input = peek_compressed(self, &size, error);
        if (input == NULL || !ws_check_cancelled(self->cancellable, error))
            return FALSE;
        gsize used = 0;
        self->start = self->end = 0;
        GConverterResult result =
            g_converter_convert(self->zlib, input, size, self->plain, sizeof self->plain,
                                G_CONVERTER_NO_FLAGS, &used, &self->end, NULL);
        if (result == G_CONVERTER_ERROR)
            return ws_fail(error, WS_ERROR_CORRUPT, "it %s",
                           size == 0 ? "ends early" : "cannot be decompressed");
        g_input_stream_skip(G_INPUT_STREAM(self->compressed), used, NULL, NULL);
        self->is_finished = result == G_CONVERTER_FINISHED;
    }
    return TRUE;
}

static gboolean
take(gpointer data, guint64 position, guint8 *buffer, gsize size, GError **error)
{
    WsPackReader *self = data;
    for (gsize done = 0; done < size;) {
        if (!refill(self, error))
            return FALSE;
        if (self->start == self->end)
            return ws_fail(error, WS_ERROR_CORRUPT, "it ends early");
        gsize count = MIN(size - done, self->end - self->start);
        memcpy(buffer + done, self->plain + self->start, count);
        self->start += count;
        done += count;
    }
    return ws_check_cancelled(self->cancellable, error);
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
    if (!take(self, 0, (guint8 *)text, size, error))
        return NULL;
    if (strlen(text) != size)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "a description in it is not text");
    return g_steal_pointer(&text);
}

/* Parsed JSON takes hundreds of bytes for each value, so they are counted first. */
static gboolean
is_small_flat_object(const char *text)
{
    guint openings = 0;
    guint commas = 0;
    gboolean is_quoted = FALSE;
    for (const char *at = text; *at != '\0'; at++) {
        is_quoted ^= *at == '"';
        openings += !is_quoted && (*at == '{' || *at == '[');
        commas += !is_quoted && *at == ',';
        at += at[0] == '\\' && at[1] != '\0';
    }
    return text[0] == '{' && openings == 1 && commas < MAX_HEADING_MEMBERS;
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

static WsCommitInfo *
parse_heading(WsPackReader *self, const char *text, WsEntry **out_base, GError **error)
{
    if (!is_small_flat_object(text))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the heading of a commit is malformed");
    g_autoptr(json_object) heading = ws_json_parse(text, strlen(text), error);
    g_autoptr(WsCommitInfo) info = heading == NULL ? NULL : ws_commit_info_read(heading, error);
    return info != NULL && load_base(self, heading, out_base, error) ? g_steal_pointer(&info)
                                                                     : NULL;
}

static gboolean
read_commit(WsPackReader *self, const char *commit, guint64 disk_size, GError **error)
{
    g_autofree char *text = ws_pack_read_text(self, error);
    g_autoptr(WsEntry) base = NULL;
    g_autoptr(WsCommitInfo) info = text == NULL ? NULL : parse_heading(self, text, &base, error);
    if (info == NULL)
        return FALSE;
    g_autoptr(WsTransaction) transaction =
        ws_transaction_begin(self->store, self->cancellable, error);
    if (transaction == NULL)
        return FALSE;

    g_autoptr(WsCommitWriter) writer = ws_commit_writer_new(transaction, base);
    WsReceiver receiver = {self->store, writer, take, self, disk_size, .repeats_content = TRUE};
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
ws_pack_read_commit(WsPackReader *self, const char *commit, guint64 disk_size, GError **error)
{
    if (read_commit(self, commit, disk_size, error))
        return TRUE;
    /* What is invalid came from the file. */
    if (error != NULL && g_error_matches(*error, WS_ERROR, WS_ERROR_INVALID))
        (*error)->code = WS_ERROR_CORRUPT;
    return FALSE;
}

gboolean
ws_pack_reader_finish(WsPackReader *self, GError **error)
{
    gsize left = 0;
    if (!refill(self, error) || peek_compressed(self, &left, error) == NULL)
        return FALSE;
    return (self->start == self->end && left == 0) ||
           ws_fail(error, WS_ERROR_CORRUPT, "it goes on after its end");
}
