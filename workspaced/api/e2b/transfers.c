/* The content of files, in and out. None of it rests on the host. */
#include "common/error.h"
#include "common/text.h"
#include "workspaced/api/e2b/handlers.h"
#include "workspaced/api/e2b/multipart.h"
#include "workspaced/api/reply.h"

#define BYTES_TYPE "application/octet-stream"
#define MAX_FILES 100000

/* Names that are not UTF-8 come back as a listing gave them. NULL if there is none. */
static char *
read_path(const char *text)
{
    return text != NULL && *text != '\0' ? ws_text_decode(text) : NULL;
}

gboolean
ws_e2b_download(WsE2bCall *call, GError **error)
{
    g_autofree char *path = read_path(ws_dialogue_parameter(call->dialogue, "path"));
    if (path == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "\"path\" is missing");
    WsFileSite site = ws_e2b_call_site(call);
    g_autoptr(WsFileReader) reader = ws_file_reader_open(&site, path, 0, G_MAXUINT64, error);
    while (reader != NULL) {
        g_autoptr(GBytes) piece = ws_file_reader_next(reader, error);
        if (piece == NULL ||
            !ws_dialogue_write(call->dialogue, BYTES_TYPE, g_bytes_get_data(piece, NULL),
                               g_bytes_get_size(piece), error))
            return FALSE;
        if (g_bytes_get_size(piece) == 0) {
            ws_dialogue_end(call->dialogue, BYTES_TYPE);
            return TRUE;
        }
    }
    return FALSE;
}

static json_object *
describe_written(const WsFileInfo *info)
{
    g_autofree char *name = g_path_get_basename(info->path);
    json_object *object = json_object_new_object();
    ws_json_set_string(object, "name", name);
    ws_json_set_string(object, "type", "file");
    ws_json_set_string(object, "path", info->path);
    return object;
}

/* Writes the present part of @parts, or with none the whole body. */
static gboolean
write_file(WsE2bCall *call, const WsFileSite *site, const char *path, WsMultipart *parts,
           GError **error)
{
    if (path == NULL)
        return ws_fail(error, WS_ERROR_INVALID, "a file has no path");
    if (json_object_array_length(call->result) == MAX_FILES)
        return ws_fail(error, WS_ERROR_INVALID, "one request writes up to %d files", MAX_FILES);
    g_autoptr(WsFileWriter) writer = ws_file_writer_open(site, path, -1, error);
    if (writer == NULL)
        return FALSE;
    g_autoptr(GByteArray) piece = g_byte_array_new();
    for (gssize count = 1; count > 0; g_byte_array_set_size(piece, 0)) {
        count = parts != NULL ? ws_multipart_read(parts, piece, error)
                              : ws_dialogue_read(call->dialogue, piece, error);
        if (count < 0 || (count > 0 && !ws_file_writer_write(writer, piece->data, count, error)))
            return FALSE;
    }
    g_autoptr(WsFileInfo) info = ws_file_writer_finish(writer, error);
    return info != NULL && json_object_array_add(call->result, describe_written(info)) == 0;
}

static gboolean
write_parts(WsE2bCall *call, const WsFileSite *site, const char *path, GError **error)
{
    g_autoptr(WsMultipart) parts = ws_multipart_new(call->dialogue, error);
    while (parts != NULL) {
        g_autofree char *file_name = NULL;
        if (!ws_multipart_next(parts, "file", &file_name, error))
            return FALSE;
        if (file_name == NULL)
            return TRUE;
        if (path != NULL && json_object_array_length(call->result) > 0)
            return ws_fail(error, WS_ERROR_INVALID, "with \"path\", a request has just one file");
        g_autofree char *own = read_path(file_name);
        if (!write_file(call, site, path != NULL ? path : own, parts, error))
            return FALSE;
    }
    return FALSE;
}

gboolean
ws_e2b_upload(WsE2bCall *call, GError **error)
{
    if (ws_dialogue_has_header_like(call->dialogue, "X-Metadata-"))
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "metadata for files is not supported");
    g_autofree char *path = read_path(ws_dialogue_parameter(call->dialogue, "path"));
    WsFileSite site = ws_e2b_call_site(call);
    call->result = json_object_new_array();
    if (ws_dialogue_has_type(call->dialogue, "multipart/form-data")
            ? write_parts(call, &site, path, error)
            : write_file(call, &site, path, NULL, error))
        return TRUE;
    if (g_error_matches(*error, WS_ERROR, WS_ERROR_EXHAUSTED))
        call->status = SOUP_STATUS_INSUFFICIENT_STORAGE;
    return FALSE;
}
