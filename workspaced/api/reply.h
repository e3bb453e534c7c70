/* The response to a request, written by a worker thread and sent by the main loop. */
#pragma once
#include <libsoup/soup.h>

#include "common/error.h"
#include "common/json.h"

typedef struct WsReply WsReply;

guint ws_reply_status_of(const GError *error);

/* For the main loop: answers at once. */
void ws_reply_now(SoupServerMessage *message, json_object *result, const GError *error);

/* A whole response with @error, for a caller that is not let as far as libsoup. Any thread. */
char *ws_reply_format_refusal(const GError *error);

/* Holds the response back. @cancellable is cancelled if the caller hangs up. */
WsReply *ws_reply_new(SoupServerMessage *message, GCancellable *cancellable);

/* Has @loop quit once the response has been sent. */
void ws_reply_quit_after(WsReply *reply, GMainLoop *loop);

/* Before the answer. Neither text may hold a control character. */
void ws_reply_set_header(WsReply *reply, const char *name, const char *value);

/* Answers with @error if it is not NULL, else with @result; and frees @reply. */
void ws_reply_finish(WsReply *reply, json_object *result, const GError *error);

/* The same on the main loop, for a request whose body may still be on its way. */
void ws_reply_refuse(WsReply *reply, const GError *error);

/* Or piece by piece. @size is -1 if it is not known. Any threads may write at once. */
void ws_reply_begin(WsReply *reply, const char *content_type, gint64 size);
void ws_reply_write(WsReply *reply, const void *bytes, gsize size);

/* Waits until the caller has taken most of what was written. FALSE if it is cancelled. */
gboolean ws_reply_await_room(WsReply *reply, GError **error);

/* Frees @reply. Unless @is_whole, the connection is cut, so that the caller sees a failure. */
void ws_reply_end(WsReply *reply, gboolean is_whole);
