/* What the daemon has counted and timed since it started, and Prometheus's text format. Any thread
 * may use it; nothing blocks. */
#pragma once
#include <glib.h>

typedef enum {
    WS_METRIC_REQUESTS,   /* method, route, status */
    WS_METRIC_COMMITS,    /* result */
    WS_METRIC_SSH_LOGINS, /* result */
    WS_METRIC_EGRESS,     /* verdict */

    WS_METRIC_REQUEST_TIME, /* method, route */
    WS_METRIC_CHECKPOINT_TIME,
    WS_METRIC_COMMIT_TIME,
    WS_METRIC_COUNT,
} WsMetric;

/* The values of a metric's labels. Each makes a series that lasts, and none is escaped: so they are
 * the program's own words, never a caller's. */
#define WS_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

void ws_metrics_count(WsMetric counter, const char *const *labels);

/* @labels is NULL for a metric that has none. */
void ws_metrics_time(WsMetric histogram, const char *const *labels, gint64 duration_us);

/* Appends all of those to @page. */
void ws_metrics_write(GString *page);

/* For what is measured when it is asked for: appends the lines that introduce @name, whose @type is
 * "gauge" or "counter". */
void ws_metrics_introduce(GString *page, const char *name, const char *type, const char *help);
