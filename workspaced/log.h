/* The daemon's log: a record on each line, or in the journal (docs/operations.md). All that GLib
 * logs goes there too, so g_message() and g_warning() serve for a record with no fields. Text may
 * come from a guest or a caller, and is escaped here. Any thread may log. */
#pragma once
#include <glib.h>

typedef enum {
    WS_LOG_ERROR,
    WS_LOG_WARNING,
    WS_LOG_INFO,
    WS_LOG_DEBUG,
} WsLogLevel;

typedef enum {
    WS_LOG_AUTO, /* the journal if that is where stderr goes, else text */
    WS_LOG_TEXT,
    WS_LOG_JSON,
} WsLogFormat;

/* The names of those, NULL-terminated. */
extern const char *const ws_log_level_names[];
extern const char *const ws_log_format_names[];

typedef struct {
    WsLogLevel level; /* the least severe that is written */
    WsLogFormat format;
} WsLogSettings;

/* Both before there are threads. Until the second, the defaults apply. */
void ws_log_init(void);
void ws_log_configure(const WsLogSettings *settings);

/* What is NULL or 0 is left out. */
typedef struct {
    const char *workspace;
    const char *user;
    const char *state;
    const char *method;
    const char *route;
    const char *peer;
    const char *error; /* the name of a WsErrorCode */
    gint64 checkpoint;
    gint64 status;
    gint64 duration_us;
} WsLogFields;

/* @fields may be NULL. */
void ws_log(WsLogLevel level, const WsLogFields *fields, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The same with no field but the workspace. */
#define ws_log_on(name, level, ...) ws_log(level, &(WsLogFields){.workspace = (name)}, __VA_ARGS__)
