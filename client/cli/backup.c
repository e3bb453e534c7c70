/* workspace backup */
#include <stdio.h>
#include <string.h>

#include "client/cli/backup-folder.h"
#include "client/cli/commands.h"
#include "client/cli/print.h"
#include "common/backup.h"
#include "common/fd.h"
#include "common/session-wire.h"

#define MAX_LINE_LENGTH 256
#define MAX_TEXT_SIZE (1 << 30)

typedef struct {
    WsBackupKind kind;
    char name[MAX_LINE_LENGTH];
    guint64 size;
} Header;

typedef struct {
    WsBackupFolder *folder;
    GBufferedInputStream *stream;
    const WsProgress *progress;
    json_object *gaps;
    guint64 objects;
    guint64 bytes;
    gboolean is_done;
} Receiver;

static gboolean
parse_header(const char *line, Header *out_header, GError **error)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 3);
    WsBackupKind kind = 0;
    while (kind < WS_BACKUP_KIND_COUNT && g_strcmp0(words[0], ws_backup_kind_name(kind)) != 0)
        kind++;
    if (kind == WS_BACKUP_KIND_COUNT || g_strv_length(words) != 3 ||
        !g_ascii_string_to_unsigned(words[2], 10, 0,
                                    kind == WS_BACKUP_PUT ? G_MAXINT64 : MAX_TEXT_SIZE,
                                    &out_header->size, NULL))
        return ws_fail(error, WS_ERROR_CORRUPT,
                       "the daemon sent what this client cannot read; give both the same version");
    out_header->kind = kind;
    g_strlcpy(out_header->name, words[1], sizeof out_header->name);
    return TRUE;
}

static gboolean
read_header(Receiver *self, Header *out_header, GError **error)
{
    char line[MAX_LINE_LENGTH] = "";
    for (gsize length = 0; length < sizeof line - 1; length++) {
        int byte = g_buffered_input_stream_read_byte(self->stream, NULL, NULL);
        if (byte < 0)
            return ws_backup_fail_cut_short(error);
        if (byte == '\n')
            break;
        line[length] = (char)byte;
    }
    return parse_header(line, out_header, error);
}

static gboolean
fail_as_told(const char *text, GError **error)
{
    g_autoptr(json_object) object = ws_json_parse(text, strlen(text), error);
    if (object != NULL)
        g_propagate_error(error, ws_error_from_json(object));
    return FALSE;
}

static gboolean
receive_text(Receiver *self, const Header *header, GError **error)
{
    g_autofree char *text = g_malloc0(header->size + 1);
    gsize size = 0;
    g_input_stream_read_all(G_INPUT_STREAM(self->stream), text, header->size, &size, NULL, NULL);
    if (size < header->size)
        return ws_backup_fail_cut_short(error);
    switch (header->kind) {
    case WS_BACKUP_ORIGIN:
        return ws_backup_folder_claim(self->folder, text, error);
    case WS_BACKUP_STEP:
        ws_progress_step(self->progress, "%s", text);
        return TRUE;
    case WS_BACKUP_GAP:
        ws_progress_warn(self->progress, text);
        json_object_array_add(self->gaps, ws_json_new_string(text));
        return TRUE;
    case WS_BACKUP_DROP:
        return ws_backup_folder_drop_later(self->folder, header->name, error);
    case WS_BACKUP_DONE:
        self->is_done = TRUE;
        return ws_backup_folder_finish(self->folder, text, error);
    default:
        return fail_as_told(text, error);
    }
}

static gboolean
receive_record(Receiver *self, GError **error)
{
    Header header = {0};
    if (!read_header(self, &header, error))
        return FALSE;
    if (header.kind != WS_BACKUP_PUT)
        return receive_text(self, &header, error);
    self->objects += g_str_has_prefix(header.name, WS_BACKUP_OBJECTS);
    self->bytes += header.size;
    return ws_backup_folder_put(self->folder, header.name, G_INPUT_STREAM(self->stream),
                                header.size, error);
}

static GInputStream *
ask(WsClient *client, const WsBackupFolder *folder, GError **error)
{
    ws_autofd int pieces = ws_backup_folder_list(folder, error);
    g_autoptr(json_object) upload =
        pieces < 0 ? NULL : ws_client_upload(client, "/v1/uploads", pieces, error);
    if (upload == NULL)
        return NULL;
    g_autoptr(json_object) body = json_object_new_object();
    json_object_object_add(body, "held", json_object_get(json_object_object_get(upload, "id")));
    g_auto(WsDownload) answer = {0};
    if (!ws_client_post_for_download(client, "/v1/backup", body, &answer, error))
        return NULL;
    return answer.bytes != NULL
               ? g_buffered_input_stream_new_sized(answer.bytes, 64 * 1024)
               : ws_fail_null(error, WS_ERROR_CORRUPT, "the daemon sent no backup");
}

static void
print_result(json_object *result)
{
    g_autofree char *folder = ws_print_field(result, "folder");
    g_autofree char *objects = ws_print_field(result, "objects");
    g_autofree char *size = g_format_size_full(
        json_object_get_int64(json_object_object_get(result, "size")), G_FORMAT_SIZE_IEC_UNITS);
    printf("backed up to %s: %s new objects, %s written\n", folder, objects, size);
}

gboolean
ws_command_backup(WsCli *cli, GError **error)
{
    if (!ws_cli_parse(cli, NULL, 1, 1, WS_REST_NONE, error) || ws_cli_connect(cli, error) == NULL)
        return FALSE;
    g_autoptr(WsBackupFolder) folder = ws_backup_folder_open(cli->arguments[0], error);
    g_autoptr(GInputStream) stream = folder == NULL ? NULL : ask(cli->client, folder, error);
    if (stream == NULL)
        return FALSE;
    g_autoptr(json_object) gaps = json_object_new_array();
    Receiver self = {.folder = folder,
                     .stream = G_BUFFERED_INPUT_STREAM(stream),
                     .progress = ws_meter_progress(cli->meter),
                     .gaps = gaps};
    while (!self.is_done) {
        if (!receive_record(&self, error))
            return FALSE;
    }
    ws_meter_end_line(cli->meter);
    json_object *result = json_object_new_object();
    ws_json_set_string(result, "folder", cli->arguments[0]);
    ws_json_set_int(result, "objects", (gint64)self.objects);
    ws_json_set_int(result, "size", (gint64)self.bytes);
    json_object_object_add(result, "gaps", json_object_get(gaps));
    if (json_object_array_length(gaps) > 0)
        cli->status = WS_EXIT_DENIED;
    return ws_cli_print(cli, result, print_result);
}
