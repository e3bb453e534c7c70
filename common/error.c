#include "common/error.h"

#include <errno.h>

G_DEFINE_QUARK(workspaced, ws_error)

static const char *const code_names[] = {
    [WS_ERROR_FAILED] = "failed",           [WS_ERROR_INVALID] = "invalid",
    [WS_ERROR_UNSUPPORTED] = "unsupported", [WS_ERROR_NOT_FOUND] = "not_found",
    [WS_ERROR_CONFLICT] = "conflict",       [WS_ERROR_DENIED] = "denied",
    [WS_ERROR_TIMED_OUT] = "timed_out",     [WS_ERROR_CANCELLED] = "cancelled",
    [WS_ERROR_UNAVAILABLE] = "unavailable", [WS_ERROR_CORRUPT] = "corrupt",
    [WS_ERROR_UNCLEAN] = "unclean",         [WS_ERROR_EXHAUSTED] = "exhausted",
    [WS_ERROR_TOO_LARGE] = "too_large",     [WS_ERROR_UNAUTHORIZED] = "unauthorized",
};

void
ws_error_set(GError **error, WsErrorCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(WS_ERROR, (int)code, format, args));
    va_end(args);
}

static WsErrorCode
code_for_errno(int number)
{
    switch (number) {
    case ENOENT:
        return WS_ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return WS_ERROR_DENIED;
    case ETIMEDOUT:
        return WS_ERROR_TIMED_OUT;
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
        return WS_ERROR_UNAVAILABLE;
    default:
        return WS_ERROR_FAILED;
    }
}

void
ws_error_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    ws_error_set(error, code_for_errno(number), "%s: %s", what, g_strerror(number));
    errno = number;
}

const char *
ws_error_code_name(WsErrorCode code)
{
    return code_names[code < G_N_ELEMENTS(code_names) ? code : WS_ERROR_FAILED];
}

WsErrorCode
ws_error_code_from_name(const char *name)
{
    for (WsErrorCode code = 0; code < G_N_ELEMENTS(code_names); code++) {
        if (g_strcmp0(name, code_names[code]) == 0)
            return code;
    }
    return WS_ERROR_FAILED;
}
