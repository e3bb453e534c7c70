/* One command in the container, joined to a stream.
 *
 * The session ends when the command does. What it left running in the background lives on, and
 * what that prints is dropped. If the stream closes first, the command gets SIGHUP. */
#pragma once
#include "common/channel.h"
#include "guest/server/container.h"

/* Takes @stream on success. The session frees itself. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_session_start(const WsSessionSpec *spec, WsStream *stream, WsContainer *container,
                          WsChildren *children, GError **error);
