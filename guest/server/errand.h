/* Work that the agent has a child do in the container, so that its own loop goes on. */
#pragma once
#include "common/channel.h"
#include "guest/server/container.h"

typedef gboolean (*WsErrand)(gconstpointer data, GError **error);

/* Takes @stream, on which the outcome is sent. @data need only last for this call. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_errand_start(WsErrand errand, gconstpointer data, WsStream *stream,
                         WsContainer *container, WsChildren *children, GError **error);
