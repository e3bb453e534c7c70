#include "tests/unit/devcontainer/plans.h"

static void
each_layer_overrides_those_below(void **state)
{
    g_autoptr(WsPlan) plan = plan_with("{'containerEnv': {'C': 'container', 'D': '', 'E': ''},"
                                       " 'remoteEnv': {'D': 'remote', 'E': ''}}",
                                       (WsPlanInput){.env = LIST("E=first", "E=a=b")});
    assert_true(
        ws_plan_apply_image(plan, &(WsImageFacts){.env = LIST("B=image", "C=", "D=", "E=")}, NULL));
    assert_environment(plan, LIST("A=default", "B=", "C=", "D=", "E="),
                       "A=default B=image C=container D=remote E=a=b");
}

static void
null_unsets_all_but_the_callers(void **state)
{
    g_autoptr(WsPlan) plan = plan_with("{'remoteEnv': {'A': null, 'B': null, 'NEVER': null}}",
                                       (WsPlanInput){.env = LIST("B=mine")});
    assert_environment(plan, LIST("A=1", "AB=2"), "AB=2 B=mine");
}

static void
remote_env_sees_the_container_and_not_itself(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_of("{'containerEnv': {'A': 'a'}, 'remoteEnv': {'A': '${containerEnv:A}!',"
                " 'B': '${containerEnv:A}${containerEnv:HOME}', 'C': '${containerEnv:B:x:y}'}}");
    assert_environment(plan, LIST("HOME=/root"), "HOME=/root A=a! B=a/root C=x:y");
}

static void
container_env_sees_the_image_and_is_otherwise_literal(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_of("{'containerEnv': {'PATH': '${containerEnv:PATH}:/opt', 'A': '${PATH}$PATH'}}");
    assert_true(ws_plan_apply_image(plan, &(WsImageFacts){.env = LIST("PATH=/bin")}, NULL));
    assert_environment(plan, NULL, "PATH=/bin:/opt A=${PATH}$PATH");
}

static void
the_probe_lies_between_container_and_remote(void **state)
{
    g_autoptr(WsPlan) plan = plan_with("{'containerEnv': {'A': 'container', 'B': 'container'},"
                                       " 'remoteEnv': {'B': '${containerEnv:A}', 'C': null}}",
                                       (WsPlanInput){.env = LIST("D=env")});
    g_auto(GStrv) remote =
        ws_plan_environment(plan, NULL, LIST("A=probe", "B=probe", "C=probe", "D=probe"));
    assert_items(remote, "A=probe|B=container|D=env");
    g_auto(GStrv) container = ws_plan_container_environment(plan, LIST("A=", "E=default"));
    assert_items(container, "A=container|E=default|B=container|D=env");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layer_overrides_those_below),
        cmocka_unit_test(null_unsets_all_but_the_callers),
        cmocka_unit_test(remote_env_sees_the_container_and_not_itself),
        cmocka_unit_test(container_env_sees_the_image_and_is_otherwise_literal),
        cmocka_unit_test(the_probe_lies_between_container_and_remote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
