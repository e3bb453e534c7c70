/* The project's one error domain. */
#pragma once
#include <glib.h>

#define WS_ERROR (ws_error_quark())
GQuark ws_error_quark(void);

typedef enum {
    WS_ERROR_FAILED,
    WS_ERROR_INVALID,     /* the input is wrong */
    WS_ERROR_UNSUPPORTED, /* the input is right, but asks for what is not built */
    WS_ERROR_NOT_FOUND,
    WS_ERROR_CONFLICT, /* the name is taken, or the state does not allow it */
    WS_ERROR_DENIED,
    WS_ERROR_TIMED_OUT,
    WS_ERROR_CANCELLED,
    WS_ERROR_UNAVAILABLE,  /* the peer, or a program that is needed, is not there */
    WS_ERROR_CORRUPT,      /* stored or received data breaks its format */
    WS_ERROR_UNCLEAN,      /* a disk's journal must be replayed before it can be read */
    WS_ERROR_EXHAUSTED,    /* a limit is reached; the same request may succeed later */
    WS_ERROR_TOO_LARGE,    /* it is beyond a limit by itself, so waiting does not help */
    WS_ERROR_UNAUTHORIZED, /* the caller has not shown who they are */
} WsErrorCode;

void ws_error_set(GError **error, WsErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* As ws_error_set(), with the code and a ": reason" suffix taken from errno. */
void ws_error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same as expressions, for `return ws_fail(...)`. They are macros so that the compiler and
 * the analyser see the result. */
#define ws_fail(...) (ws_error_set(__VA_ARGS__), FALSE)
#define ws_fail_null(...) (ws_error_set(__VA_ARGS__), NULL)
#define ws_fail_errno(...) (ws_error_set_errno(__VA_ARGS__), FALSE)
#define ws_fail_errno_null(...) (ws_error_set_errno(__VA_ARGS__), NULL)

/* The stable name of a code in the API, such as "not_found". */
const char *ws_error_code_name(WsErrorCode code);

/* The inverse. A name from a later version gives WS_ERROR_FAILED. */
WsErrorCode ws_error_code_from_name(const char *name);
