/* The channel's wire format. Numbers are little-endian.
 *
 *   hello   magic[16]  version:u32  nonce:u64
 *   frame   tag:u32  stream:u32  type:u8  detail:u8  size:u16  payload[size]  tag:u32
 *
 * A byte stream may lose or keep any amount of an earlier connection's data, so each connection
 * starts with a hello from the host, which the guest echoes, and whose nonce gives the tag of the
 * frames that follow. The host sends a frame's worth of zeros first: they complete a frame that
 * was cut short, whose closing tag is then wrong, so it is never acted on. */
#pragma once
#include <glib.h>

#define WS_FRAME_MAX_PAYLOAD (32 * 1024)

typedef enum {
    WS_FRAME_OPEN = 1, /* starts a stream with a message; detail: its kind */
    WS_FRAME_MESSAGE,  /* detail: its kind */
    WS_FRAME_PART,     /* the beginning of the next OPEN or MESSAGE, if that is too long for one */
    WS_FRAME_DATA,     /* detail: the lane */
    WS_FRAME_END,      /* the sender has no more data */
    WS_FRAME_CREDIT,   /* payload: a u32, the count of bytes that the sender has consumed */
    WS_FRAME_CLOSE,
} WsFrameType;

typedef struct {
    guint32 stream;
    WsFrameType type;
    guint8 detail;
    const guint8 *payload;
    gsize size;
} WsFrame;

typedef struct {
    guint32 version;
    guint64 nonce;
} WsHello;

void ws_frame_append(GByteArray *out, guint64 nonce, const WsFrame *frame);

/* The length of the frame at @data; 0 if it is incomplete, -1 if it is none of this connection. */
gssize ws_frame_parse(const guint8 *data, gsize size, guint64 nonce, WsFrame *out_frame);

void ws_frame_append_padding(GByteArray *out);
void ws_hello_append(GByteArray *out, const WsHello *hello);

/* Looks for the next hello. Whether or not there is one, @out_used bytes can be dropped. */
gboolean ws_hello_find(const guint8 *data, gsize size, WsHello *out_hello, gsize *out_used);
