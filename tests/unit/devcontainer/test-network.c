#include "tests/unit/devcontainer/plans.h"

static void
forward_ports_are_the_union_of_config_and_label(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'forwardPorts': [3000, 'localhost:3000', '127.0.0.1:81']}");
    apply_label(plan, "[{'forwardPorts': [81, 9]}]");
    g_autofree char *stored = ws_plan_to_json(plan);
    g_autoptr(WsPlan) loaded = ws_plan_from_json(stored, NULL);
    assert_non_null(loaded);
    assert_true(g_strv_equal((const char *const *)loaded->forward_ports, LIST("3000", "81", "9")));

    assert_refused("{'forwardPorts': [65536]}", WS_ERROR_INVALID, "c.json:1:19: each item");
    assert_refused("{'forwardPorts': [null]}", WS_ERROR_INVALID, "c.json:1:19: each item");
}

static void
a_request_warns_until_it_is_granted(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_with("{'customizations': {'workspaced': {\n'egress': ['@npm',\n'$(reboot)'], "
                  "'secrets': [\n'A', 'B']}}}",
                  (WsPlanInput){.image = "a", .egress = LIST("@npm"), .secrets = LIST("B")});
    assert_warnings(plan,
                    LIST("c.json:3:1: this request is not granted; --egress '$(reboot)' grants it",
                         "c.json:4:1: this request is not granted; --secret A grants it"));
    assert_refused("{'customizations': {'workspaced': {'egress': 'a'}}}", WS_ERROR_INVALID,
                   "c.json:1:46: \"egress\" must be an array");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forward_ports_are_the_union_of_config_and_label),
        cmocka_unit_test(a_request_warns_until_it_is_granted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
