#include "tests/unit/devcontainer/plans.h"

static void
variables_are_expanded(void **state)
{
    static const char *const cases[][2] = {
        {"${localWorkspaceFolder} ${localWorkspaceFolderBasename}", "/home/me/app app"},
        {"${containerWorkspaceFolder} ${containerWorkspaceFolderBasename}", "/workspaces/app/b b"},
        {"<${localEnv:A}${env:A}>", "<11>"},
        {"${localEnv:A:fallback}", "1"},
        {"<${localEnv:EMPTY:fallback}>", "<>"},
        {"<${localEnv:NOPE}>", "<>"},
        {"${localEnv:NOPE:http://example.test:81/x}", "http://example.test:81/x"},
        {"${localEnv:REFERENCE}", "${localEnv:A}"},
        {"$A ${A} ${A:-b} ${} ${localEnv:A", "$A ${A} ${A:-b} ${} ${localEnv:A"},
    };
    WsPlanInput input = {.local_env = LIST("A=1", "EMPTY=", "REFERENCE=${localEnv:A}")};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *config = g_strdup_printf(
            "{'onCreateCommand': ['%s'], 'workspaceFolder': '/workspaces/app/b'}", cases[i][0]);
        g_autoptr(WsPlan) plan = plan_with(config, input);
        assert_hook(plan, WS_HOOK_ON_CREATE, cases[i][1]);
    }
}

static void
the_id_is_that_of_the_reference_implementation(void **state)
{
    const char *const *paths =
        LIST(".devcontainer/devcontainer.json", "/w/.devcontainer/devcontainer.json");
    for (; *paths != NULL; paths++) {
        g_autoptr(WsPlan) plan =
            plan_with("{'remoteUser': '${devcontainerId}'}",
                      (WsPlanInput){.local_folder = "/w", .config_path = *paths});
        assert_string_equal(plan->remote_user,
                            "0gn1u8u55qadm6uv071vp3trcdti1b3nvgm3pmh0k3hqn6pk3vhi");
    }
}

static void
the_hosts_environment_is_not_seen(void **state)
{
    g_setenv("TOKEN", "hunter2", TRUE);
    g_autoptr(WsPlan) plan = plan_of("{'remoteEnv': {'A': '${localEnv:TOKEN}',"
                                     " 'B': '${env:TOKEN:none}'}, 'name': '${env:TOKEN}'}");
    assert_environment(plan, NULL, "A= B=none");
    assert_warnings(plan, LIST("c.json:1:21: ${localEnv:TOKEN} is taken as unset; to pass it in, "
                               "use --env TOKEN"));
    g_autofree char *stored = ws_plan_to_json(plan);
    assert_null(strstr(stored, "hunter2"));
}

static void
only_env_is_both_seen_and_set(void **state)
{
    WsPlanInput input = {.local_env = LIST("A=local", "B=local"), .env = LIST("B=env")};
    g_autoptr(WsPlan) plan = plan_with("{'remoteEnv': {'C': '${env:A},${env:B}'}}", input);
    assert_environment(plan, NULL, "C=local,env B=env");
}

static void
a_reference_needs_a_name(void **state)
{
    assert_refused("{'remoteUser': '${localEnv}'}", WS_ERROR_INVALID, "c.json:1:16: ${localEnv},");
    assert_refused("{'remoteEnv': {'A': '${containerEnv:}'}}", WS_ERROR_INVALID, "c.json:1:21: ");
}

static void
expansion_is_capped(void **state)
{
    g_autofree char *folder = g_strnfill(4000, 'a');
    g_autofree char *references = repeat("${containerWorkspaceFolder}", 1100);
    g_autofree char *config =
        g_strdup_printf("{'remoteUser': '%s', 'workspaceFolder': '/%s'}", references, folder);
    assert_refused(config, WS_ERROR_INVALID,
                   "c.json:1:16: the variables expand to more than 4 MiB");
}

static void
default_cut_at_a_colon(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_of("{'remoteEnv': {'U': '${localEnv:NOPE:http://example.test:81/x}'}}");
    assert_environment(plan, NULL, "U=http://example.test:81/x");
}

static void
the_home_of_windows_is_unset_in_silence(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_with("{'image': 'a', 'remoteEnv': {'A': '${env:HOME}${env:USERPROFILE}/a'}}",
                  (WsPlanInput){.local_env = LIST("HOME=/home/me")});
    assert_environment(plan, NULL, "A=/home/me/a");
    assert_warnings(plan, NULL);
}

static void
a_granted_secret_becomes_its_placeholder(void **state)
{
    g_autoptr(WsPlan) made = plan_with(
        "{'image': 'a', 'containerEnv': {'TOKEN': '${localEnv:TOKEN}'},"
        " 'remoteEnv': {'B': 'Bearer ${env:TOKEN:x}', 'C': '${containerEnv:TOKEN}'},"
        " 'runArgs': ['-e', 'D=${env:TOKEN}'], 'postStartCommand': ['use', '${env:TOKEN}']}",
        (WsPlanInput){.secrets = LIST("TOKEN")});
    g_autoptr(WsPlan) plan = store_and_load(made);
    apply_label(plan, "{'remoteEnv': {'E': '${env:TOKEN}'}}");
    assert_warnings(plan, NULL);

    g_auto(GStrv) env = ws_plan_environment(plan, NULL, NULL);
    ws_plan_fill_secrets(env, LIST("TOKEN=stand-in"));
    assert_items(env, "TOKEN=stand-in|D=stand-in|E=stand-in|B=Bearer stand-in|C=stand-in");
    const GPtrArray *step = plan->hooks[WS_HOOK_POST_START]->pdata[0];
    GStrv argv = ((WsCommand *)step->pdata[0])->argv;
    ws_plan_fill_secrets(argv, NULL);
    assert_items(argv, "use|");
}

static void
a_secret_reaches_neither_a_build_nor_the_host(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_with("{'build': {'dockerfile': 'D', 'args': {\n'A': '${env:A}'}},"
                  " 'initializeCommand': ['use',\n'${env:B}']}",
                  (WsPlanInput){.secrets = LIST("A", "B"), .run_initialize = TRUE});
    assert_items(plan->build->args, "A=");
    assert_hook(plan, WS_HOOK_INITIALIZE, "use|");
    assert_warnings(plan, LIST("c.json:2:6: ${localEnv:A} is taken as unset here, as a secret",
                               "c.json:3:1: ${localEnv:B} is taken as unset here"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_are_expanded),
        cmocka_unit_test(the_id_is_that_of_the_reference_implementation),
        cmocka_unit_test(the_hosts_environment_is_not_seen),
        cmocka_unit_test(only_env_is_both_seen_and_set),
        cmocka_unit_test(a_reference_needs_a_name),
        cmocka_unit_test(expansion_is_capped),
        cmocka_unit_test(default_cut_at_a_colon),
        cmocka_unit_test(the_home_of_windows_is_unset_in_silence),
        cmocka_unit_test(a_granted_secret_becomes_its_placeholder),
        cmocka_unit_test(a_secret_reaches_neither_a_build_nor_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
