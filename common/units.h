/* Durations, times, sizes and signals as people write them. */
#pragma once
#include <glib.h>

/* "90" (seconds), "1.5s", "250ms", "5m", "3h", "2d", or a sum such as "1h30m". Not zero. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_duration_parse(const char *text, guint64 *out_ms, GError **error);

/* "512M", "2G", "2GiB", "1.5gb": all in powers of 1024. A bare number is bytes. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_size_parse(const char *text, guint64 *out_bytes, GError **error);

/* "02:00" (the last such before @now), "3h" (before @now) or ISO 8601, in the zone of @now unless
 * it names one. NULL for anything else. */
GDateTime *ws_time_parse(const char *text, GDateTime *now);

/* The number of a signal such as "TERM", or 0. The inverse is sigabbrev_np(). */
int ws_signal_from_name(const char *name);
