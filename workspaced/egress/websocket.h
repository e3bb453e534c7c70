/* The frames that a WebSocket server sends, so that each can be masked and passed on whole. */
#pragma once
#include "workspaced/egress/mask.h"

/* Zeroed memory is the start of a connection. */
typedef struct {
    guint8 header[14];
    guint header_size; /* so far */
    guint64 left;      /* of the payload */
} WsWebsocket;

void ws_websocket_mask(WsWebsocket *self, WsMask *mask, const guint8 *bytes, gsize size,
                       GByteArray *out);
