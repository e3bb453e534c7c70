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

static void
another_hosts_port_needs_compose(void **state)
{
    g_autoptr(WsPlan) plan = plan_with("{'dockerComposeFile': 'c', 'service': 'app',"
                                       " 'forwardPorts': ['db:5432', 'app:80', 80]}",
                                       (WsPlanInput){0});
    assert_items(plan->forward_ports, "db:5432|80");
    g_autoptr(WsPlan) alone = plan_of("{'forwardPorts': ['db:5432']}");
    assert_items(alone->forward_ports, "");
    assert_warnings(alone, LIST("c.json:1:19: this port was skipped, as 'db' is no service"));
}

static void
app_ports_are_published(void **state)
{
    static const char *const cases[][3] = {
        {"80", "80=80", "80"},
        {"[80.0, 81.00]", "80=80|81=81", "80|81"},
        {"['9001:90', 91, '9001:92']", "9001=92|91=91", "9001|91"},
        {"['127.0.0.1:1:2/tcp', '[::1]::3', '0:4']", "1=2|3=3|4=4", "1|3|4"},
        {"['10-11:20-21', '30-39:40']", "10=20|11=21|30=40", "10|11|30"},
        {"['53:53/udp', '${env:PORT}:1', '${env:PORT:5}:1']", "5=1", "5"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *config = g_strdup_printf("{'appPort': %s}", cases[i][0]);
        g_autoptr(WsPlan) plan = plan_of(config);
        assert_items(plan->published, cases[i][1]);
        assert_items(plan->forward_ports, cases[i][2]);
    }
    assert_refused("{'appPort': '1-2:1-3'}", WS_ERROR_INVALID, "c.json:1:13: a port to publish");
    assert_refused("{'appPort': '2-1'}", WS_ERROR_INVALID, "c.json:1:13: a port to publish");

    g_autoptr(WsPlan) plan = plan_of("{'appPort': '1-65535'}");
    assert_int_equal(g_strv_length(plan->published), 256);
    assert_warnings(plan, LIST("there are more than 256 ports"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forward_ports_are_the_union_of_config_and_label),
        cmocka_unit_test(a_request_warns_until_it_is_granted),
        cmocka_unit_test(another_hosts_port_needs_compose),
        cmocka_unit_test(app_ports_are_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
