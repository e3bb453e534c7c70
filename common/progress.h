/* How slow work tells its caller how it is getting on. */
#pragma once
#include <glib.h>

typedef enum {
    WS_PROGRESS_STEP,    /* @text names what is being done; @done of @total bytes, if @total > 0 */
    WS_PROGRESS_WARNING, /* @text is the warning */
    WS_PROGRESS_OUTPUT,  /* @text is a piece of a command's output */
    WS_PROGRESS_KIND_COUNT,
} WsProgressKind;

/* The API's media type for a response that is a line for each event. */
#define WS_EVENTS_TYPE "application/x-ndjson"

/* The key that holds the text of such an event in the API. */
const char *ws_progress_kind_name(WsProgressKind kind);

typedef struct {
    WsProgressKind kind;
    const char *text;
    guint64 done;
    guint64 total;
} WsProgressEvent;

/* @report is called on the thread that does the work. */
typedef struct {
    void (*report)(const WsProgressEvent *event, gpointer data);
    gpointer data;
} WsProgress;

/* @progress may be NULL in all of these. */
void ws_progress_report(const WsProgress *progress, const WsProgressEvent *event);
void ws_progress_step(const WsProgress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);
void ws_progress_bytes(const WsProgress *progress, const char *step, guint64 done, guint64 total);
void ws_progress_warn(const WsProgress *progress, const char *warning);

/* A piece of what a command printed. NUL bytes become spaces. */
void ws_progress_output(const WsProgress *progress, const char *bytes, gsize size);
