#include "common/progress.h"

#include "common/text.h"

const char *
ws_progress_kind_name(WsProgressKind kind)
{
    static const char *const names[] = {[WS_PROGRESS_STEP] = "step",
                                        [WS_PROGRESS_WARNING] = "warning",
                                        [WS_PROGRESS_OUTPUT] = "output"};
    return names[kind];
}

void
ws_progress_report(const WsProgress *progress, const WsProgressEvent *event)
{
    if (progress != NULL)
        progress->report(event, progress->data);
}

void
ws_progress_step(const WsProgress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *step = g_strdup_vprintf(format, args);
    va_end(args);
    ws_progress_bytes(progress, step, 0, 0);
}

void
ws_progress_bytes(const WsProgress *progress, const char *step, guint64 done, guint64 total)
{
    ws_progress_report(progress, &(WsProgressEvent){WS_PROGRESS_STEP, step, done, total});
}

void
ws_progress_warn(const WsProgress *progress, const char *warning)
{
    ws_progress_report(progress, &(WsProgressEvent){.kind = WS_PROGRESS_WARNING, .text = warning});
}

void
ws_progress_output(const WsProgress *progress, const char *bytes, gsize size)
{
    g_autoptr(GString) text = g_string_new(NULL);
    ws_text_append_tail(text, bytes, size, size);
    ws_progress_report(progress, &(WsProgressEvent){.kind = WS_PROGRESS_OUTPUT, .text = text->str});
}
