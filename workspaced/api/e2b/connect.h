/* The Connect protocol, with JSON messages. In a stream each has an envelope: a byte of flags, and
 * its length. */
#pragma once
#include "workspaced/api/e2b/dialogue.h"

#define WS_CONNECT_UNARY_TYPE "application/json"
#define WS_CONNECT_STREAM_TYPE "application/connect+json"

/* The request's next message, or NULL at its end. @unread starts empty, and is for this alone. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_connect_receive(WsDialogue *dialogue, GByteArray *unread, json_object **out_message,
                            GError **error);

/* Takes @message. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_connect_send(WsDialogue *dialogue, json_object *message, GError **error);

/* Ends a stream. @failure may be NULL. */
void ws_connect_end(WsDialogue *dialogue, const GError *failure);

/* Answers a unary call with @failure. */
void ws_connect_refuse(WsDialogue *dialogue, const GError *failure);

/* The time that the client allows, or 0 for any. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_connect_read_timeout(const WsDialogue *dialogue, guint64 *out_ms, GError **error);

/* A field of bytes: base64 in either alphabet, with or without padding. */
GBytes *ws_connect_decode_bytes(const char *text, GError **error);
