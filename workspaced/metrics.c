#include "workspaced/metrics.h"

#define MAX_LABELS 3
#define MAX_OUTCOMES 2

static const struct {
    const char *name;
    const char *help;
    const char *labels[MAX_LABELS];
    const char *outcomes[MAX_OUTCOMES]; /* all that its one label can be */
} families[WS_METRIC_COUNT] = {
    [WS_METRIC_REQUESTS] = {"workspaced_requests_total",
                            "API requests that have ended.",
                            {"method", "route", "status"},
                            {NULL}},
    [WS_METRIC_COMMITS] = {"workspaced_commits_total",
                           "Attempts to commit a checkpoint.",
                           {"result"},
                           {"done", "failed"}},
    [WS_METRIC_SSH_LOGINS] = {"workspaced_ssh_logins_total",
                              "SSH logins, and keys or logins that were refused.",
                              {"result"},
                              {"accepted", "refused"}},
    [WS_METRIC_EGRESS] = {"workspaced_egress_connections_total",
                          "Connections that workspaces have asked for.",
                          {"verdict"},
                          {"allowed", "denied"}},
    [WS_METRIC_REQUEST_TIME] = {"workspaced_request_duration_seconds",
                                "How long API requests took.",
                                {"method", "route"},
                                {NULL}},
    [WS_METRIC_CHECKPOINT_TIME] = {"workspaced_checkpoint_duration_seconds",
                                   "How long it took to seal a disk durably.",
                                   {NULL},
                                   {NULL}},
    [WS_METRIC_COMMIT_TIME] = {"workspaced_commit_duration_seconds",
                               "How long it took to commit a checkpoint.",
                               {NULL},
                               {NULL}},
};

static const gint64 bounds_ms[] = {5, 25, 100, 250, 1000, 2500, 10000, 60000, 300000};
#define BOUND_COUNT G_N_ELEMENTS(bounds_ms)

typedef struct {
    guint64 count;
    gint64 sum_us;
    guint64 within[BOUND_COUNT];
} Series;

static GMutex lock;
static GTree *all_series[WS_METRIC_COUNT]; /* by their labels, as they are written */

static Series *
find_series(WsMetric metric, const char *const *values)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    for (gsize i = 0; values != NULL && values[i] != NULL; i++)
        g_string_append_printf(labels, "%s%s=\"%s\"", i > 0 ? "," : "", families[metric].labels[i],
                               values[i]);
    if (all_series[metric] == NULL)
        all_series[metric] = g_tree_new((GCompareFunc)g_strcmp0);
    Series *series = g_tree_lookup(all_series[metric], labels->str);
    if (series == NULL) {
        series = g_new0(Series, 1);
        g_tree_insert(all_series[metric], g_strdup(labels->str), series);
    }
    return series;
}

void
ws_metrics_count(WsMetric counter, const char *const *labels)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    find_series(counter, labels)->count++;
}

void
ws_metrics_time(WsMetric histogram, const char *const *labels, gint64 duration_us)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Series *series = find_series(histogram, labels);
    series->count++;
    series->sum_us += duration_us;
    for (gsize i = 0; i < BOUND_COUNT; i++)
        series->within[i] += duration_us <= bounds_ms[i] * 1000;
}

void
ws_metrics_introduce(GString *page, const char *name, const char *type, const char *help)
{
    g_string_append_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void
write_histogram(GString *page, const char *name, const char *labels, const Series *series)
{
    const char *comma = *labels != '\0' ? "," : "";
    for (gsize i = 0; i < BOUND_COUNT; i++)
        g_string_append_printf(page, "%s_bucket{%s%sle=\"%g\"} %" G_GUINT64_FORMAT "\n", name,
                               labels, comma, (double)bounds_ms[i] / 1000, series->within[i]);
    g_string_append_printf(page, "%s_bucket{%s%sle=\"+Inf\"} %" G_GUINT64_FORMAT "\n", name, labels,
                           comma, series->count);
    g_autofree char *braced = *labels != '\0' ? g_strconcat("{", labels, "}", NULL) : g_strdup("");
    g_string_append_printf(page, "%s_sum%s %.6f\n%s_count%s %" G_GUINT64_FORMAT "\n", name, braced,
                           (double)series->sum_us / G_USEC_PER_SEC, name, braced, series->count);
}

/* A series that began at 1 would show no increase, so an alert would miss the first failure. */
static void
begin_known_series(WsMetric metric)
{
    if (families[metric].labels[0] == NULL)
        find_series(metric, NULL);
    for (gsize i = 0; i < MAX_OUTCOMES && families[metric].outcomes[i] != NULL; i++)
        find_series(metric, WS_LABELS(families[metric].outcomes[i]));
}

void
ws_metrics_write(GString *page)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (WsMetric metric = 0; metric < WS_METRIC_COUNT; metric++) {
        const char *name = families[metric].name;
        gboolean is_histogram = metric >= WS_METRIC_REQUEST_TIME;
        begin_known_series(metric);
        ws_metrics_introduce(page, name, is_histogram ? "histogram" : "counter",
                             families[metric].help);
        GTreeNode *node = all_series[metric] != NULL ? g_tree_node_first(all_series[metric]) : NULL;
        for (; node != NULL; node = g_tree_node_next(node)) {
            const char *labels = g_tree_node_key(node);
            const Series *series = g_tree_node_value(node);
            if (is_histogram)
                write_histogram(page, name, labels, series);
            else
                g_string_append_printf(page, "%s{%s} %" G_GUINT64_FORMAT "\n", name, labels,
                                       series->count);
        }
    }
}
