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
a_target_cannot_hide_the_system(void **state)
{
    static const char *const targets[] = {"", "a", "/", "/a/..", "/proc", "//sys/a", "/a/../dev"};
    for (gsize i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autofree char *config =
            g_strdup_printf("{'workspaceMount': '" BIND ",target=%s'}", targets[i]);
        assert_refused(config, WS_ERROR_INVALID, "c.json:1:20: the target of ");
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

static void
any_other_workspace_mount_is_a_mount_like_the_rest(void **state)
{
    static const char *const cases[][4] = {
        {"", "/workspaces/app", "/workspaces/app", ""},
        {BIND "/..,target=/all", "/all/app", "/all/app", ""},
        {BIND ",target=/a/${env:NOPE}/b", "/a/b", "/a/b", ""},
        {BIND "/sub,target=/a", "/workspaces/app", "/a", "bind:_source/sub:/a"},
        {BIND "-other,target=/a", "/workspaces/app", "/a", "bind:_empty-#:/a"},
        {"source=data,target=/a", "/workspaces/app", "/a", "volume:data:/a"},
        {BIND ",target=/workspaces/app,ro", "/workspaces/.source", "/workspaces/app",
         "bind:_source:/workspaces/app:ro"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *config = g_strdup_printf("{'workspaceMount': '%s'}", cases[i][0]);
        g_autoptr(WsPlan) plan = plan_of(config);
        assert_string_equal(plan->source_target, cases[i][1]);
        assert_string_equal(plan->workspace_folder, cases[i][2]);
        assert_mounted(plan, cases[i][3]);
        assert_int_equal(plan->warnings->len > 0, *cases[i][0] != '\0');
    }
}

static void
the_variable_keeps_a_slash_at_the_end(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'workspaceFolder': '/workspaces/app/', 'remoteEnv': {'A':"
                                     " '${containerWorkspaceFolder}a'}}");
    assert_environment(plan, NULL, "A=/workspaces/app/a");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_follow_the_config),
        cmocka_unit_test(the_source_may_be_a_url_or_hold_a_comma),
        cmocka_unit_test(a_target_cannot_hide_the_system),
        cmocka_unit_test(the_folder_must_be_absolute),
        cmocka_unit_test(a_folder_apart_from_the_source_is_warned_of),
        cmocka_unit_test(any_other_workspace_mount_is_a_mount_like_the_rest),
        cmocka_unit_test(the_variable_keeps_a_slash_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
