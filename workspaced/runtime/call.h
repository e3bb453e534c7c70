/* Requests to a guest's agent, for worker threads: each waits for its answer. */
#pragma once
#include "workspaced/runtime/guest.h"

typedef struct WsCall WsCall;

/* Sends @request and waits for DONE. The stream stays open until the call is freed. */
WsCall *ws_call_hold(WsGuest *guest, WsMessageKind kind, GVariant *request, guint timeout_ms,
                     GCancellable *cancellable, GError **error);
void ws_call_free(WsCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCall, ws_call_free)

/* The same, and closes the stream. */
gboolean ws_call(WsGuest *guest, WsMessageKind kind, GVariant *request, guint timeout_ms,
                 GCancellable *cancellable, GError **error);

typedef void (*WsOutputFunc)(const char *bytes, gsize size, gpointer data);

/* One that keeps the last of the output in the GString @tail. */
void ws_call_keep_tail(const char *bytes, gsize size, gpointer tail);

/* Runs a session to its end. Its stdin is the file @input_fd, or empty if that is -1. Its stdout
 * and stderr both go to @output, on this thread. Cancelling kills it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_call_run(WsGuest *guest, const WsSessionSpec *spec, int input_fd, WsOutputFunc output,
                     gpointer data, WsExit *out_ending, GCancellable *cancellable, GError **error);
