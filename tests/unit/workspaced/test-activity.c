#include "tests/unit/unit.h"
#include "workspaced/core/activity.h"

static void
assert_takes(WsActivity *activity, WsCause cause, const char *message)
{
    g_auto(WsDue) due = {0};
    assert_true(ws_activity_take(activity, &due));
    assert_int_equal(due.cause, cause);
    assert_string_equal(due.message, message);
    assert_false(ws_activity_take(activity, &due));
}

static void
requests_that_come_together_share_a_checkpoint(void **state)
{
    g_autoptr(WsActivity) activity = ws_activity_new();
    assert_true(ws_activity_ask(activity, WS_CAUSE_TIMER, NULL));
    assert_false(ws_activity_ask(activity, WS_CAUSE_SSH, "make"));
    assert_false(ws_activity_ask(activity, WS_CAUSE_EXEC, "ls"));
    assert_takes(activity, WS_CAUSE_SSH, "ssh: make & ls");

    const char *command = "npm test";
    ws_activity_enter(activity, command);
    assert_true(ws_activity_ask(activity, WS_CAUSE_TIMER, NULL));
    assert_takes(activity, WS_CAUSE_TIMER, "timer, during: npm test");
    ws_activity_leave(activity, command);
    assert_true(ws_activity_ask(activity, WS_CAUSE_TIMER, NULL));
    assert_takes(activity, WS_CAUSE_TIMER, "timer");
}

static void
a_command_line_is_short_text(void **state)
{
    g_autofree char *line = ws_command_line_of((const char *[]){"a=b", "", "c d", "\xff", NULL});
    assert_string_equal(line, "a=b '' 'c d' '\xef\xbf\xbd'");

    g_autofree char *bytes = g_strnfill(5000, '\xff');
    g_autofree char *cut = ws_command_line_of((const char *[]){bytes, bytes, NULL});
    assert_true(g_utf8_validate(cut, -1, NULL) && g_str_has_suffix(cut, "..."));
    assert_in_range(strlen(cut), 990, 1003);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_that_come_together_share_a_checkpoint),
        cmocka_unit_test(a_command_line_is_short_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
