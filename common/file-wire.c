#include "common/file-wire.h"

#include <string.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/protocol.h"

#define INFO_TYPE "(ayayayayuuuutx)"
#define EVENT_TYPE "(uaym" INFO_TYPE ")"

WsFileType
ws_file_type_of(guint32 mode)
{
    return S_ISREG(mode)   ? WS_FILE_REGULAR
           : S_ISDIR(mode) ? WS_FILE_FOLDER
           : S_ISLNK(mode) ? WS_FILE_LINK
                           : WS_FILE_OTHER;
}

void
ws_file_info_free(WsFileInfo *info)
{
    g_free(info->path);
    g_free(info->target);
    g_free(info->owner);
    g_free(info->group);
    g_free(info);
}

void
ws_file_event_free(WsFileEvent *event)
{
    g_free(event->path);
    g_clear_pointer(&event->info, ws_file_info_free);
    g_free(event);
}

void
ws_file_part_clear(WsFilePart *part)
{
    g_clear_pointer(&part->info, ws_file_info_free);
    g_clear_pointer(&part->event, ws_file_event_free);
    g_clear_pointer(&part->data, g_bytes_unref);
    *part = (WsFilePart){0};
}

static void
put(GByteArray *out, WsFilePartKind kind, const void *payload, gsize size)
{
    guint32 length = GUINT32_TO_LE(size);
    g_byte_array_append(out, &(guint8){kind}, 1);
    g_byte_array_append(out, (const guint8 *)&length, sizeof length);
    g_byte_array_append(out, payload, size);
}

static void
put_value(GByteArray *out, WsFilePartKind kind, GVariant *floating)
{
    g_autoptr(GVariant) value = g_variant_ref_sink(floating);
    put(out, kind, g_variant_get_data(value), g_variant_get_size(value));
}

static GVariant *
encode_info(const WsFileInfo *info)
{
    return g_variant_new("(^ay^ay^ay^ayuuuutx)", info->path,
                         info->target != NULL ? info->target : "", info->owner, info->group,
                         info->format | info->mode, info->target_type, info->uid, info->gid,
                         info->size, info->modified_us);
}

void
ws_file_put_info(GByteArray *out, const WsFileInfo *info)
{
    put_value(out, WS_FILE_PART_INFO, encode_info(info));
}

void
ws_file_put_event(GByteArray *out, const WsFileEvent *event)
{
    put_value(out, WS_FILE_PART_EVENT,
              g_variant_new("(u^aym@" INFO_TYPE ")", event->change, event->path,
                            event->info != NULL ? encode_info(event->info) : NULL));
}

void
ws_file_put_data(GByteArray *out, const void *bytes, gsize size)
{
    for (gsize done = 0; done < size; done += WS_FILE_MAX_PAYLOAD)
        put(out, WS_FILE_PART_DATA, (const guint8 *)bytes + done,
            MIN(size - done, WS_FILE_MAX_PAYLOAD));
}

void
ws_file_put_end(GByteArray *out)
{
    put(out, WS_FILE_PART_END, NULL, 0);
}

void
ws_file_put_failure(GByteArray *out, const GError *failure)
{
    put_value(out, WS_FILE_PART_FAILURE, ws_failure_encode(failure));
}

/* NULL unless it is sound. */
static WsFileInfo *
decode_info(GVariant *value)
{
    g_autoptr(WsFileInfo) info = g_new0(WsFileInfo, 1);
    guint32 mode = 0;
    guint32 target_type = 0;
    g_variant_get(value, "(^ay^ay^ay^ayuuuutx)", &info->path, &info->target, &info->owner,
                  &info->group, &mode, &target_type, &info->uid, &info->gid, &info->size,
                  &info->modified_us);
    if (info->path[0] != '/' || target_type > WS_FILE_OTHER || info->size > G_MAXINT64)
        return NULL;
    info->format = mode & S_IFMT;
    info->mode = mode & 07777;
    info->type = ws_file_type_of(mode);
    info->target_type = info->type == WS_FILE_LINK ? target_type : info->type;
    if (info->type != WS_FILE_LINK)
        g_clear_pointer(&info->target, g_free);
    return g_steal_pointer(&info);
}

static WsFileEvent *
decode_event(GVariant *value)
{
    g_autoptr(WsFileEvent) event = g_new0(WsFileEvent, 1);
    g_autoptr(GVariant) info = NULL;
    guint32 change = 0;
    g_variant_get(value, "(u^aym@" INFO_TYPE ")", &change, &event->path, &info);
    if (change > WS_FILE_ATTRIBUTES || event->path[0] == '\0' || event->path[0] == '/' ||
        (info != NULL && (event->info = decode_info(info)) == NULL))
        return NULL;
    event->change = change;
    return g_steal_pointer(&event);
}

static GVariant *
read_value(const GVariantType *type, GBytes *payload)
{
    return g_variant_ref_sink(g_variant_new_from_bytes(type, payload, FALSE));
}

static gboolean
decode(GBytes *payload, WsFilePart *part, GError **error)
{
    g_autoptr(GVariant) value = NULL;
    gboolean is_empty = g_bytes_get_size(payload) == 0;
    if (part->kind == WS_FILE_PART_FAILURE) {
        value = read_value(ws_message_type(WS_MESSAGE_FAILED), payload);
        g_propagate_error(error, ws_failure_decode(value));
        return FALSE;
    }
    if (part->kind == WS_FILE_PART_INFO) {
        value = read_value(G_VARIANT_TYPE(INFO_TYPE), payload);
        part->info = decode_info(value);
    } else if (part->kind == WS_FILE_PART_EVENT) {
        value = read_value(G_VARIANT_TYPE(EVENT_TYPE), payload);
        part->event = decode_event(value);
    } else if (part->kind == WS_FILE_PART_DATA && !is_empty) {
        part->data = g_bytes_ref(payload);
    }
    return part->info != NULL || part->event != NULL || part->data != NULL ||
           (part->kind == WS_FILE_PART_END && is_empty) ||
           ws_fail(error, WS_ERROR_CORRUPT, "a message about files is malformed");
}

gboolean
ws_file_head_parse(const guint8 head[WS_FILE_HEAD_SIZE], WsFilePart *out_part, GError **error)
{
    guint32 length = 0;
    memcpy(&length, head + 1, sizeof length);
    length = GUINT32_FROM_LE(length);
    if (head[0] == WS_FILE_PART_NONE || head[0] > WS_FILE_PART_FAILURE ||
        length > WS_FILE_MAX_PAYLOAD)
        return ws_fail(error, WS_ERROR_CORRUPT,
                       "a message about files is too long, or of no known kind");
    *out_part = (WsFilePart){.kind = head[0], .size = WS_FILE_HEAD_SIZE + length};
    return TRUE;
}

gboolean
ws_file_part_parse(const guint8 *bytes, gsize size, WsFilePart *out_part, GError **error)
{
    WsFilePart part = {0};
    *out_part = part;
    if (size >= WS_FILE_HEAD_SIZE && !ws_file_head_parse(bytes, &part, error))
        return FALSE;
    if (part.kind == WS_FILE_PART_NONE || size < part.size)
        return TRUE;
    g_autoptr(GBytes) payload =
        g_bytes_new(bytes + WS_FILE_HEAD_SIZE, part.size - WS_FILE_HEAD_SIZE);
    if (!decode(payload, &part, error))
        return FALSE;
    *out_part = part;
    return TRUE;
}
