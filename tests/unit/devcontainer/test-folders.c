#include "tests/unit/devcontainer/plans.h"

#define BIND "type=bind,source=${localWorkspaceFolder}"

static void
folders_follow_the_config(void **state)
{
    static const char *const cases[][3] = {
        {"{}", "/workspaces/app", "/workspaces/app"},
        {"{'workspaceFolder': '/'}", "/workspaces/app", "/"},
        {"{'workspaceFolder': '${containerWorkspaceFolder}/a/'}", "/workspaces/app",
         "/workspaces/app/a"},
        {"{'workspaceMount': '" BIND ",target=/src,consistency=cached'}", "/src", "/src"},
        {"{'workspaceMount': '" BIND "/,dst=//a/./b/../c/', 'workspaceFolder': '/a/c/d'}", "/a/c",
         "/a/c/d"},
        {"{'workspaceMount': '" BIND
         ",target=${containerWorkspaceFolder}', 'workspaceFolder': '/w'}",
         "/w", "/w"},
        {"{'workspaceMount': 'Src=/home/me/app, type=bind,\\'destination=/a,b\\',ro=false,Z'}",
         "/a,b", "/a,b"},
        {"{'workspaceMount': '" BIND ",target=/devices'}", "/devices", "/devices"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsPlan) plan = plan_of(cases[i][0]);
        assert_string_equal(plan->source_target, cases[i][1]);
        assert_string_equal(plan->workspace_folder, cases[i][2]);
        assert_warnings(plan, NULL);
    }
}

static void
the_source_may_be_a_url_or_hold_a_comma(void **state)
{
    const char *config = "{'workspaceMount': '" BIND ",target=/${localWorkspaceFolderBasename}'}";
    g_autoptr(WsPlan) plan = plan_with(
        config, (WsPlanInput){.local_folder = "https://example.test/a,ro", .folder_name = "a,ro"});
    assert_string_equal(plan->source_target, "/a,ro");
}

static void
other_mounts_are_unsupported(void **state)
{
    static const char *const mounts[] = {
        "",
        "source=${localWorkspaceFolder},target=/a",
        "type=volume,source=data,target=/a",
        "type=bind,target=/a",
        "type=bind,source=/etc,target=/a",
        "type=bind,source=${localWorkspaceFolder}/..,target=/a",
        "type=bind,source=${localWorkspaceFolder}-other,target=/a",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(mounts); i++) {
        g_autofree char *config = g_strdup_printf("{'workspaceMount': '%s'}", mounts[i]);
        assert_refused(config, WS_ERROR_UNSUPPORTED, "c.json:1:2: this 'workspaceMount' is not");
    }
    assert_refused("{'workspaceMount': '" BIND ",target=/a,readonly'}", WS_ERROR_UNSUPPORTED,
                   "c.json:1:2: readonly in 'workspaceMount' is not");
}

static void
a_target_cannot_hide_the_system(void **state)
{
    static const char *const targets[] = {"", "a", "/", "/a/..", "/proc", "//sys/a", "/a/../dev"};
    for (gsize i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autofree char *config =
            g_strdup_printf("{'workspaceMount': '" BIND ",target=%s'}", targets[i]);
        assert_refused(config, WS_ERROR_INVALID, "c.json:1:20: the target of 'workspaceMount'");
    }
}

static void
the_folder_must_be_absolute(void **state)
{
    assert_refused("{'workspaceFolder': '~/a'}", WS_ERROR_INVALID,
                   "c.json:1:21: 'workspaceFolder' must be an absolute path, not '~/a'");
}

static void
a_folder_apart_from_the_source_is_warned_of(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'workspaceFolder': '/workspaces/apple'}");
    assert_warnings(plan,
                    LIST("c.json:1:21: 'workspaceFolder' is /workspaces/apple, but the source "
                         "goes to /workspaces/app;"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_follow_the_config),
        cmocka_unit_test(the_source_may_be_a_url_or_hold_a_comma),
        cmocka_unit_test(other_mounts_are_unsupported),
        cmocka_unit_test(a_target_cannot_hide_the_system),
        cmocka_unit_test(the_folder_must_be_absolute),
        cmocka_unit_test(a_folder_apart_from_the_source_is_warned_of),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
