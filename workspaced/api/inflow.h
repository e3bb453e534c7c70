/* The body of a request, for a handler that runs while it still arrives. The caller is held back
 * while the handler takes nothing, so the daemon holds little of it. */
#pragma once
#include <libsoup/soup.h>

typedef struct WsInflow WsInflow;

/* These two are for the main loop. @message is paused, and only its headers have come. It has its
 * answer by the time of the second, after which the rest of its body is dropped. */
WsInflow *ws_inflow_new(SoupServerMessage *message, GCancellable *cancellable);
void ws_inflow_free(WsInflow *inflow);

/* The size that the caller has announced, or 0. */
guint64 ws_inflow_announced(const WsInflow *inflow);

/* The next piece; an empty one once the whole body has come. */
GBytes *ws_inflow_next(WsInflow *inflow, GError **error);
