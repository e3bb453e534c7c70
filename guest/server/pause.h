/* Holding the container's processes still while the machine's memory is saved. Wherever that is
 * resumed, none of them runs before the clock, the random generator and the name are right. */
#pragma once
#include "common/channel.h"
#include "guest/server/container.h"

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pause_begin(GError **error);

/* Lets them go on, in a container that is called @name from now on. Takes @stream, on which the
 * outcome is sent. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pause_end(const char *name, WsStream *stream, WsContainer *container,
                      WsChildren *children, GError **error);

/* The processor time that they have used. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_pause_read_usage(guint64 *out_us, GError **error);
