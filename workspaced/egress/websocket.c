#include "workspaced/egress/websocket.h"

/* Two bytes, then a longer length if those say so, then a key if the payload is scrambled. */
static void
take_header_byte(WsWebsocket *self, guint8 byte)
{
    self->header[self->header_size++] = byte;
    guint length = self->header[1] & 0x7f;
    guint length_size = length == 127 ? 8 : length == 126 ? 2 : 0;
    if (self->header_size < 2 + length_size + (self->header[1] & 0x80 ? 4 : 0))
        return;
    self->left = length_size == 0 ? length : 0;
    for (guint i = 0; i < length_size; i++)
        self->left = self->left << 8 | self->header[2 + i];
    self->header_size = 0;
}

void
ws_websocket_mask(WsWebsocket *self, WsMask *mask, const guint8 *bytes, gsize size, GByteArray *out)
{
    for (gsize done = 0; done < size;) {
        if (self->left == 0) {
            g_byte_array_append(out, bytes + done, 1);
            take_header_byte(self, bytes[done++]);
            continue;
        }
        gsize count = MIN(size - done, self->left);
        ws_mask_feed(mask, bytes + done, count, out);
        done += count;
        if ((self->left -= count) == 0)
            ws_mask_flush(mask, out);
    }
}
