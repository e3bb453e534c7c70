#include "workspaced/calm.h"

#include "common/fd.h"

#define SAMPLE_MS 5

/* How many times the wanted calm it waits at most. */
#define PATIENCE 15

/* Beside the caller. */
static guint64
count_runnable(void)
{
    g_autofree char *text = NULL;
    g_auto(GStrv) fields =
        g_file_get_contents("/proc/loadavg", &text, NULL, NULL) ? g_strsplit(text, " ", 4) : NULL;
    if (fields == NULL || g_strv_length(fields) < 4)
        return 0;
    return MAX(g_ascii_strtoull(fields[3], NULL, 10), 1) - 1;
}

/* One processor is for the work, and one more is left for a request that comes meanwhile. */
void
ws_await_calm(guint duration_ms, const gint *is_urgent)
{
    guint most = MAX(g_get_num_processors(), 2) - 2;
    gint64 deadline = ws_deadline_in((gint64)duration_ms * PATIENCE);
    for (guint calm_ms = 0; calm_ms < duration_ms && g_get_monotonic_time() < deadline &&
                            (is_urgent == NULL || !g_atomic_int_get(is_urgent));) {
        g_usleep(SAMPLE_MS * 1000);
        calm_ms = count_runnable() <= most ? calm_ms + SAMPLE_MS : 0;
    }
}
