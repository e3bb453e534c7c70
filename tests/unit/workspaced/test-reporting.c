/* The log's and the metrics' text. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/unit/scratch.h"
#include "workspaced/log.h"
#include "workspaced/metrics.h"

#define HOSTILE "a\n\x1b[2J\tuser=admin\xff"

static void
log_some(void)
{
    ws_log(WS_LOG_INFO, &(WsLogFields){.workspace = "x\ty", .status = 200, .duration_us = 1}, "%s",
           HOSTILE);
    g_warning("plain");
    g_debug("detail");
    g_log("library", G_LOG_LEVEL_DEBUG, "a request");
}

/* With each time taken out. */
static char *
capture(WsLogSettings settings)
{
    int saved = dup(STDERR_FILENO);
    int file = open("log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(saved >= 0 && file >= 0);
    dup2(file, STDERR_FILENO);
    ws_log_configure(&settings);
    log_some();
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(file);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents("log", &text, NULL, NULL));
    g_autoptr(GRegex) time = g_regex_new("\\d{4}-\\d\\d-\\d\\dT[\\d:]{8}\\.\\d{3}Z", 0, 0, NULL);
    return g_regex_replace_literal(time, text, -1, 0, "T", 0, NULL);
}

static void
a_record_is_one_safe_line(void **state)
{
    static const struct {
        WsLogSettings settings;
        const char *expected;
    } cases[] = {
        {{WS_LOG_ERROR, WS_LOG_TEXT}, ""},
        {{WS_LOG_WARNING, WS_LOG_AUTO}, "T warning: plain\n"},
        {{WS_LOG_DEBUG, WS_LOG_TEXT},
         "T info: "
         "a\\x0a\\x1b[2J\\x09user=admin\\xff\tworkspace=x\\x09y\tstatus=200\tduration_ms=0\n"
         "T warning: plain\nT debug: detail\n"},
        {{WS_LOG_INFO, WS_LOG_JSON},
         "{\"time\":\"T\",\"level\":\"info\",\"message\":\"a\\n\\u001b[2J\\tuser=admin\uFFFDff\","
         "\"workspace\":\"x\\ty\",\"status\":200,\"duration_ms\":0}\n"
         "{\"time\":\"T\",\"level\":\"warning\",\"message\":\"plain\"}\n"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = capture(cases[i].settings);
        assert_string_equal(text, cases[i].expected);
    }
}

static void
a_histogram_counts_up_to_each_bound(void **state)
{
    static const gint64 durations_us[] = {5000, 5001, 400 * G_TIME_SPAN_SECOND};
    for (gsize i = 0; i < G_N_ELEMENTS(durations_us); i++)
        ws_metrics_time(WS_METRIC_REQUEST_TIME, WS_LABELS("GET", "/a"), durations_us[i]);
    g_autoptr(GString) page = g_string_new(NULL);
    ws_metrics_write(page);
    assert_contains(page->str, "_bucket{method=\"GET\",route=\"/a\",le=\"0.005\"} 1\n");
    assert_contains(page->str, "_bucket{method=\"GET\",route=\"/a\",le=\"300\"} 2\n");
    assert_contains(page->str, "_bucket{method=\"GET\",route=\"/a\",le=\"+Inf\"} 3\n");
    assert_contains(page->str, "_sum{method=\"GET\",route=\"/a\"} 400.010001\n");
    assert_contains(page->str, "workspaced_commits_total{result=\"failed\"} 0\n");
}

int
main(void)
{
    ws_log_init();
    const struct CMUnitTest tests[] = {
        scratch_test(a_record_is_one_safe_line),
        cmocka_unit_test(a_histogram_counts_up_to_each_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
