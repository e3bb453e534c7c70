#include "client/cli/meter.h"

#include <stdio.h>
#include <unistd.h>

#include "client/cli/print.h"
#include "common/text.h"

#define BAR_WIDTH 20
#define REDRAW_US (50 * 1000)

struct WsMeter {
    WsProgress progress;
    gboolean is_terminal;
    char *step;
    gboolean has_bar;      /* on the line under the step's */
    gboolean is_in_output; /* a command's last output did not end its line */
    gint64 last_drawn;
};

void
ws_meter_end_line(WsMeter *meter)
{
    if (meter->has_bar)
        fputs("\r\033[K", stderr);
    if (meter->is_in_output)
        fputs("\n", stderr);
    meter->has_bar = meter->is_in_output = FALSE;
}

static void
draw_bar(WsMeter *meter, guint64 done, guint64 total)
{
    gint64 now = g_get_monotonic_time();
    if (meter->has_bar && done < total && now - meter->last_drawn < REDRAW_US)
        return;
    double part = MIN((double)done / (double)total, 1);
    int filled = (int)(part * BAR_WIDTH);
    g_autofree char *bar = g_strnfill(filled, '#');
    fprintf(stderr, "\r\033[K  [%-*s] %3d%% of %.1f MB", BAR_WIDTH, bar, (int)(part * 100),
            (double)total / 1e6);
    meter->has_bar = TRUE;
    meter->last_drawn = now;
}

static void
show_step(WsMeter *meter, const WsProgressEvent *event)
{
    if (g_strcmp0(meter->step, event->text) != 0) {
        ws_meter_end_line(meter);
        ws_print_notice("", event->text);
        g_free(meter->step);
        meter->step = g_strdup(event->text);
    }
    if (meter->is_terminal && event->total > 0)
        draw_bar(meter, event->done, event->total);
}

static void
report(const WsProgressEvent *event, gpointer data)
{
    WsMeter *meter = data;
    if (event->kind == WS_PROGRESS_STEP) {
        show_step(meter, event);
    } else if (event->kind == WS_PROGRESS_WARNING) {
        ws_meter_end_line(meter);
        ws_print_notice("warning: ", event->text);
    } else if (*event->text != '\0') {
        g_autofree char *safe = ws_text_escape_block(event->text, -1);
        fputs(safe, stderr);
        meter->is_in_output = !g_str_has_suffix(safe, "\n");
    }
}

WsMeter *
ws_meter_new(void)
{
    WsMeter *meter = g_new0(WsMeter, 1);
    meter->progress = (WsProgress){report, meter};
    meter->is_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return meter;
}

WsMeter *
ws_meter_new_relay(const WsProgress *progress)
{
    return g_memdup2(&(WsMeter){.progress = *progress}, sizeof(WsMeter));
}

void
ws_meter_free(WsMeter *meter)
{
    g_free(meter->step);
    g_free(meter);
}

const WsProgress *
ws_meter_progress(WsMeter *meter)
{
    return &meter->progress;
}
