#include "snapshots/failure.h"

void
ws_error_adopt(GError **error, WsErrorCode code)
{
    if (error == NULL || *error == NULL || (*error)->domain == WS_ERROR)
        return;
    gboolean cancelled = g_error_matches(*error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    (*error)->domain = WS_ERROR;
    (*error)->code = (int)(cancelled ? WS_ERROR_CANCELLED : code);
}

gboolean
ws_check_cancelled(GCancellable *cancellable, GError **error)
{
    return !g_cancellable_is_cancelled(cancellable) ||
           ws_fail(error, WS_ERROR_CANCELLED, "cancelled");
}
