#include "common/frame.h"

#include <string.h>

#define HEADER_SIZE 12
#define TRAILER_SIZE 4
#define MAGIC "\x89workspaced\r\n\x1a\n\xff"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define HELLO_SIZE (MAGIC_SIZE + 12)

static void
put(GByteArray *out, guint64 value, guint size)
{
    guint64 little = GUINT64_TO_LE(value);
    g_byte_array_append(out, (const guint8 *)&little, size);
}

static guint64
get(const guint8 *at, gsize size)
{
    guint64 little = 0;
    memcpy(&little, at, size);
    return GUINT64_FROM_LE(little);
}

/* The outer bytes are never zero, so no part of a tag can come from the padding. */
static guint32
tag_of(guint64 nonce)
{
    return (guint32)nonce | 0x80000001;
}

void
ws_frame_append(GByteArray *out, guint64 nonce, const WsFrame *frame)
{
    g_assert(frame->size <= WS_FRAME_MAX_PAYLOAD);
    put(out, tag_of(nonce), 4);
    put(out, frame->stream, 4);
    put(out, frame->type, 1);
    put(out, frame->detail, 1);
    put(out, frame->size, 2);
    g_byte_array_append(out, frame->payload, frame->size);
    put(out, tag_of(nonce), 4);
}

gssize
ws_frame_parse(const guint8 *data, gsize size, guint64 nonce, WsFrame *out_frame)
{
    if (size < HEADER_SIZE)
        return 0;
    gsize payload = get(data + 10, 2);
    if (get(data, 4) != tag_of(nonce) || payload > WS_FRAME_MAX_PAYLOAD)
        return -1;
    if (size < HEADER_SIZE + payload + TRAILER_SIZE)
        return 0;
    if (get(data + HEADER_SIZE + payload, 4) != tag_of(nonce))
        return -1;

    *out_frame = (WsFrame){get(data + 4, 4), data[8], data[9], data + HEADER_SIZE, payload};
    return (gssize)(HEADER_SIZE + payload + TRAILER_SIZE);
}

void
ws_frame_append_padding(GByteArray *out)
{
    static const guint8 zeros[HEADER_SIZE + WS_FRAME_MAX_PAYLOAD + TRAILER_SIZE];
    g_byte_array_append(out, zeros, sizeof zeros);
}

void
ws_hello_append(GByteArray *out, const WsHello *hello)
{
    g_byte_array_append(out, (const guint8 *)MAGIC, MAGIC_SIZE);
    put(out, hello->version, 4);
    put(out, hello->nonce, 8);
}

gboolean
ws_hello_find(const guint8 *data, gsize size, WsHello *out_hello, gsize *out_used)
{
    const guint8 *at = size == 0 ? NULL : memmem(data, size, MAGIC, MAGIC_SIZE);
    if (at == NULL || (gsize)(data + size - at) < HELLO_SIZE) {
        *out_used = size - MIN(size, HELLO_SIZE);
        return FALSE;
    }
    *out_hello = (WsHello){get(at + MAGIC_SIZE, 4), get(at + MAGIC_SIZE + 4, 8)};
    *out_used = at + HELLO_SIZE - data;
    return TRUE;
}
