#include "tests/unit/unit.h"
#include "workspaced/core/egress-log.h"

static void
a_flood_of_denials_is_bounded_and_pushes_nothing_else_out(void **state)
{
    g_autoptr(WsCatalog) log = ws_egress_log_open(":memory:", NULL);
    WsTarget target = {.host = "a.test", .port = 443};
    WsDecision allowed = {.target = &target, .ruling.rule = "a.test", .duration_ms = -1};
    ws_egress_log_write("one", &allowed, log);
    for (int i = 1; i <= WS_EGRESS_LOG_KEPT + 10; i++)
        ws_egress_log_write(
            "one", &(WsDecision){.time_us = i, .target = &target, .ruling.reason = "no"}, log);
    allowed.sent = 7;
    ws_egress_log_write("one", &allowed, log);

    g_autoptr(GPtrArray) kept = ws_egress_log_read(log, "one", G_MAXINT, NULL);
    assert_int_equal(kept->len, WS_EGRESS_LOG_KEPT + 1);
    assert_int_equal(((const WsDecision *)kept->pdata[0])->sent, 7);
    assert_int_equal(((const WsDecision *)kept->pdata[1])->time_us, 11);
    g_autoptr(GPtrArray) others = ws_egress_log_read(log, "two", G_MAXINT, NULL);
    assert_int_equal(others->len, 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_denials_is_bounded_and_pushes_nothing_else_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
