#include "snapshots/stream/record.h"

#include <string.h>

#include "common/error.h"

static void
put_u32(GByteArray *out, guint32 value)
{
    value = GUINT32_TO_LE(value);
    g_byte_array_append(out, (const guint8 *)&value, sizeof value);
}

static void
put_u64(GByteArray *out, guint64 value)
{
    value = GUINT64_TO_LE(value);
    g_byte_array_append(out, (const guint8 *)&value, sizeof value);
}

static void
put_bytes(GByteArray *out, const void *data, gsize size)
{
    put_u32(out, size);
    g_byte_array_append(out, data, size);
}

static void
put_string(GByteArray *out, const char *text)
{
    put_bytes(out, text, text == NULL ? 0 : strlen(text));
}

void
ws_record_append(GByteArray *out, const WsEntry *entry)
{
    put_string(out, entry->name);
    put_u32(out, entry->mode);
    put_u32(out, entry->uid);
    put_u32(out, entry->gid);
    put_u32(out, entry->flags);
    put_u64(out, entry->size);
    put_u64(out, entry->mtime_s);
    put_u32(out, entry->mtime_ns);
    put_u32(out, entry->device_major);
    put_u32(out, entry->device_minor);
    put_string(out, entry->link_target);
    put_string(out, entry->link_group);

    put_u32(out, ws_entry_count_xattrs(entry));
    for (guint i = 0; i < ws_entry_count_xattrs(entry); i++) {
        const WsXattr *xattr = &g_array_index(entry->xattrs, WsXattr, i);
        put_string(out, xattr->name);
        put_bytes(out, g_bytes_get_data(xattr->value, NULL), g_bytes_get_size(xattr->value));
    }
    put_u32(out, ws_entry_count_holes(entry));
    for (guint i = 0; i < ws_entry_count_holes(entry); i++) {
        put_u64(out, g_array_index(entry->holes, WsRange, i).offset);
        put_u64(out, g_array_index(entry->holes, WsRange, i).length);
    }
}

/* Keeps the first mistake, so that it is checked once. From then on it gives zeros and NULLs. */
typedef struct {
    WsRecordInput rest;
    gboolean broken;
} Parser;

static const guint8 *
take(Parser *parser, gsize size)
{
    parser->broken |= size > parser->rest.size;
    if (parser->broken)
        return NULL;
    const guint8 *data = parser->rest.data;
    parser->rest.data += size;
    parser->rest.size -= size;
    return data;
}

static guint32
take_u32(Parser *parser)
{
    guint32 value = 0;
    const guint8 *data = take(parser, sizeof value);
    if (data != NULL)
        memcpy(&value, data, sizeof value);
    return GUINT32_FROM_LE(value);
}

static guint64
take_u64(Parser *parser)
{
    guint64 low = take_u32(parser);
    return low | (guint64)take_u32(parser) << 32;
}

/* An empty string gives NULL. */
static char *
take_string(Parser *parser)
{
    guint32 size = take_u32(parser);
    const guint8 *data = take(parser, size);
    if (data == NULL || size == 0)
        return NULL;
    parser->broken |= memchr(data, '\0', size) != NULL;
    return g_strndup((const char *)data, size);
}

static void
take_xattrs(Parser *parser, WsEntry *entry)
{
    guint32 count = take_u32(parser);
    parser->broken |= count > WS_MAX_XATTRS;
    for (guint32 i = 0; i < count && !parser->broken; i++) {
        g_autofree char *name = take_string(parser);
        guint32 size = take_u32(parser);
        const guint8 *value = take(parser, size);
        if (name != NULL && value != NULL)
            ws_entry_set_xattr(entry, name, value, size);
    }
    parser->broken |= ws_entry_count_xattrs(entry) != count;
}

static void
take_holes(Parser *parser, WsEntry *entry)
{
    guint32 count = take_u32(parser);
    if (count > 0)
        entry->holes = g_array_new(FALSE, FALSE, sizeof(WsRange));
    for (guint32 i = 0; i < count && !parser->broken; i++) {
        WsRange hole = {.offset = take_u64(parser)};
        hole.length = take_u64(parser);
        g_array_append_val(entry->holes, hole);
    }
}

WsEntry *
ws_record_parse(WsRecordInput *input, GError **error)
{
    Parser parser = {.rest = *input};
    g_autofree char *name = take_string(&parser);
    g_autoptr(WsEntry) entry = ws_entry_new(name == NULL ? "" : name, take_u32(&parser));
    entry->uid = take_u32(&parser);
    entry->gid = take_u32(&parser);
    entry->flags = take_u32(&parser);
    entry->size = take_u64(&parser);
    entry->mtime_s = (gint64)take_u64(&parser);
    entry->mtime_ns = take_u32(&parser);
    entry->device_major = take_u32(&parser);
    entry->device_minor = take_u32(&parser);
    entry->link_target = take_string(&parser);
    entry->link_group = take_string(&parser);
    take_xattrs(&parser, entry);
    take_holes(&parser, entry);

    g_autoptr(GError) flaw = NULL;
    if (parser.broken)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "an entry is malformed");
    if (!ws_entry_check(entry, &flaw))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the entry \"%.255s\" is malformed: %s",
                            entry->name, flaw->message);
    *input = parser.rest;
    return g_steal_pointer(&entry);
}
