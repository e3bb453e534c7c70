/* A run (run.h) that is joined to a stream. If the stream closes first, the command gets SIGHUP. */
#pragma once
#include "common/channel.h"
#include "guest/server/container.h"

/* Takes @stream on success. The session frees itself. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_session_start(const WsSessionSpec *spec, WsStream *stream, WsContainer *container,
                          WsChildren *children, GError **error);
