#include "workspaced/core/live-files.h"

#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/core/file-talk.h"
#include "workspaced/runtime/call.h"

#define MAX_LISTED 100000
#define MAX_LISTING_MIB 32

/* A change may copy or remove as much as the disk holds. */
#define CHANGE_TIMEOUT_MS (60 * 60 * 1000)

/* A writer gathers this much before it sends. */
#define BATCH_SIZE (128 * 1024)

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static WsFileInfo *
hear_info(WsFileTalk *talk, guint timeout_ms, GError **error)
{
    g_auto(WsFilePart) part = {0};
    if (!ws_file_talk_hear(talk, WS_FILE_PART_INFO, FALSE, ws_deadline_in(timeout_ms), &part,
                           error))
        return NULL;
    ws_file_talk_succeed(talk);
    return g_steal_pointer(&part.info);
}

static gboolean
hear_end(WsFileTalk *talk, guint timeout_ms, GError **error)
{
    g_auto(WsFilePart) part = {0};
    return ws_file_talk_hear(talk, WS_FILE_PART_END, TRUE, ws_deadline_in(timeout_ms), &part,
                             error);
}

WsFileInfo *
ws_live_stat(const WsFileSite *site, const char *path, GError **error)
{
    g_autoptr(WsFileTalk) talk =
        ws_file_talk_open(site, WS_SESSION_READ_FILES, WORDS("stat", path), error);
    return talk != NULL ? hear_info(talk, WS_DISK_TIMEOUT_MS, error) : NULL;
}

static int
compare_paths(gconstpointer one, gconstpointer other)
{
    return strcmp((*(WsFileInfo *const *)one)->path, (*(WsFileInfo *const *)other)->path);
}

GPtrArray *
ws_live_list(const WsFileSite *site, const char *path, guint depth, GError **error)
{
    g_autofree char *levels = g_strdup_printf("%u", depth);
    g_autoptr(WsFileTalk) talk =
        ws_file_talk_open(site, WS_SESSION_READ_FILES, WORDS("list", path, levels), error);
    g_autoptr(GPtrArray) infos = g_ptr_array_new_with_free_func((GDestroyNotify)ws_file_info_free);
    for (gsize size = 0;;) {
        g_auto(WsFilePart) part = {0};
        if (talk == NULL || !ws_file_talk_hear(talk, WS_FILE_PART_INFO, TRUE,
                                               ws_deadline_in(WS_DISK_TIMEOUT_MS), &part, error))
            return NULL;
        if (part.info == NULL)
            break;
        size += part.size;
        if (infos->len == MAX_LISTED || size > MAX_LISTING_MIB << 20)
            return ws_fail_null(error, WS_ERROR_TOO_LARGE,
                                "the listing of %s has more than %d entries or %d MiB; ask for "
                                "less depth, or for a folder further down",
                                path, MAX_LISTED, MAX_LISTING_MIB);
        g_ptr_array_add(infos, g_steal_pointer(&part.info));
    }
    g_ptr_array_sort(infos, compare_paths);
    return g_steal_pointer(&infos);
}

static WsFileInfo *
change(const WsFileSite *site, const char *const *words, GError **error)
{
    g_autoptr(WsFileTalk) talk = ws_file_talk_open(site, WS_SESSION_CHANGE_FILES, words, error);
    return talk != NULL ? hear_info(talk, CHANGE_TIMEOUT_MS, error) : NULL;
}

WsFileInfo *
ws_live_make_folder(const WsFileSite *site, const char *path, GError **error)
{
    return change(site, WORDS("mkdir", path), error);
}

WsFileInfo *
ws_live_move(const WsFileSite *site, const char *from, const char *to, GError **error)
{
    return change(site, WORDS("move", from, to), error);
}

gboolean
ws_live_remove(const WsFileSite *site, const char *path, gboolean is_recursive, GError **error)
{
    g_autoptr(WsFileTalk) talk =
        ws_file_talk_open(site, WS_SESSION_CHANGE_FILES,
                          WORDS("remove", path, is_recursive ? "recursive" : NULL), error);
    if (talk == NULL || !hear_end(talk, CHANGE_TIMEOUT_MS, error))
        return FALSE;
    ws_file_talk_succeed(talk);
    return TRUE;
}

/* A request that only looks, and whose answer starts with an info. */
typedef struct {
    WsFileTalk *talk;
    WsFileInfo *info;
} Look;

static gboolean
look_begin(Look *look, const WsFileSite *site, const char *const *words, GError **error)
{
    return (look->talk = ws_file_talk_open(site, WS_SESSION_READ_FILES, words, error)) != NULL &&
           (look->info = hear_info(look->talk, WS_DISK_TIMEOUT_MS, error)) != NULL;
}

static void
look_clear(Look *look)
{
    g_clear_pointer(&look->talk, ws_file_talk_free);
    g_clear_pointer(&look->info, ws_file_info_free);
}

struct WsFileReader {
    Look look;
    guint64 allowed; /* how much more may come */
    gboolean has_ended;
};

WsFileReader *
ws_file_reader_open(const WsFileSite *site, const char *path, guint64 offset, guint64 length,
                    GError **error)
{
    g_autofree char *from = g_strdup_printf("%" G_GUINT64_FORMAT, offset);
    g_autofree char *count = g_strdup_printf("%" G_GUINT64_FORMAT, length);
    g_autoptr(WsFileReader) reader = g_new0(WsFileReader, 1);
    reader->allowed = length;
    return look_begin(&reader->look, site, WORDS("read", path, from, count), error)
               ? g_steal_pointer(&reader)
               : NULL;
}

GBytes *
ws_file_reader_next(WsFileReader *reader, GError **error)
{
    g_auto(WsFilePart) part = {0};
    if (!reader->has_ended && !ws_file_talk_hear(reader->look.talk, WS_FILE_PART_DATA, TRUE,
                                                 ws_deadline_in(WS_DISK_TIMEOUT_MS), &part, error))
        return NULL;
    reader->has_ended = part.data == NULL;
    if (reader->has_ended)
        return g_bytes_new(NULL, 0);
    if (g_bytes_get_size(part.data) > reader->allowed)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the guest sent more than was asked for");
    reader->allowed -= g_bytes_get_size(part.data);
    return g_steal_pointer(&part.data);
}

void
ws_file_reader_free(WsFileReader *reader)
{
    look_clear(&reader->look);
    g_free(reader);
}

struct WsFileWriter {
    WsFileTalk *talk; /* NULL once it is finished */
    GByteArray *batch;
};

WsFileWriter *
ws_file_writer_open(const WsFileSite *site, const char *path, int mode, GError **error)
{
    if (g_str_has_suffix(path, "/"))
        return ws_fail_null(error, WS_ERROR_INVALID, "cannot write %s: it names a folder", path);
    g_autofree char *octal = mode >= 0 ? g_strdup_printf("%o", mode) : NULL;
    g_autoptr(WsFileWriter) writer = g_new0(WsFileWriter, 1);
    writer->batch = g_byte_array_new();
    writer->talk =
        ws_file_talk_open(site, WS_SESSION_CHANGE_FILES, WORDS("write", path, octal), error);
    return writer->talk != NULL && hear_end(writer->talk, WS_DISK_TIMEOUT_MS, error)
               ? g_steal_pointer(&writer)
               : NULL;
}

gboolean
ws_file_writer_write(WsFileWriter *writer, const void *bytes, gsize size, GError **error)
{
    for (gsize done = 0; done < size; done += BATCH_SIZE) {
        ws_file_put_data(writer->batch, (const guint8 *)bytes + done, MIN(size - done, BATCH_SIZE));
        if (writer->batch->len >= BATCH_SIZE &&
            !ws_file_talk_say(writer->talk, writer->batch, error))
            return FALSE;
    }
    return TRUE;
}

/* The checkpoint is due when this returns, and not only once the writer is freed. */
WsFileInfo *
ws_file_writer_finish(WsFileWriter *writer, GError **error)
{
    g_autoptr(WsFileTalk) talk = g_steal_pointer(&writer->talk);
    ws_file_put_end(writer->batch);
    return ws_file_talk_say(talk, writer->batch, error) ? hear_info(talk, CHANGE_TIMEOUT_MS, error)
                                                        : NULL;
}

void
ws_file_writer_free(WsFileWriter *writer)
{
    g_clear_pointer(&writer->talk, ws_file_talk_free);
    g_byte_array_unref(writer->batch);
    g_free(writer);
}

struct WsFileWatch {
    Look look;
};

WsFileWatch *
ws_file_watch_open(const WsFileSite *site, const char *path, gboolean is_recursive, GError **error)
{
    g_autoptr(WsFileWatch) watch = g_new0(WsFileWatch, 1);
    return look_begin(&watch->look, site, WORDS("watch", path, is_recursive ? "recursive" : NULL),
                      error)
               ? g_steal_pointer(&watch)
               : NULL;
}

const WsFileInfo *
ws_file_watch_info(const WsFileWatch *watch)
{
    return watch->look.info;
}

WsFileEvent *
ws_file_watch_next(WsFileWatch *watch, gint64 deadline_us, GError **error)
{
    g_auto(WsFilePart) part = {0};
    g_autoptr(GError) failure = NULL;
    if (ws_file_talk_hear(watch->look.talk, WS_FILE_PART_EVENT, FALSE, deadline_us, &part,
                          &failure))
        return g_steal_pointer(&part.event);
    /* Callers ask again after a timeout, so a guest that claims one would have them spin. */
    if (failure->code == WS_ERROR_TIMED_OUT && g_get_monotonic_time() < deadline_us)
        failure->code = WS_ERROR_FAILED;
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

void
ws_file_watch_free(WsFileWatch *watch)
{
    look_clear(&watch->look);
    g_free(watch);
}
