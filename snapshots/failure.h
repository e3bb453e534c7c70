/* Other libraries' failures in the WS_ERROR domain. */
#pragma once
#include <gio/gio.h>

#include "common/error.h"

/* Gives a foreign *@error the code @code, unless it is a cancellation. */
void ws_error_adopt(GError **error, WsErrorCode code);

#define ws_adopt(...) (ws_error_adopt(__VA_ARGS__), FALSE)
#define ws_adopt_null(...) (ws_error_adopt(__VA_ARGS__), NULL)

/* Puts "context: " before *@error, for `return ws_fail_in(error, "%s", path)`. */
#define ws_fail_in(error, format, ...) (g_prefix_error(error, format ": ", ##__VA_ARGS__), FALSE)

/* Returns FALSE, with WS_ERROR_CANCELLED, if the work is to stop. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_check_cancelled(GCancellable *cancellable, GError **error);
