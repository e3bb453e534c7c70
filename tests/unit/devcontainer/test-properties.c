#include "tests/unit/devcontainer/plans.h"

#include "devcontainer/plan-private.h"

static void
no_input_gives_the_built_in_image(void **state)
{
    g_autoptr(WsPlan) plan = ws_plan_new(&(WsPlanInput){0}, NULL);
    assert_string_equal(plan->image, WS_BUILTIN_IMAGE);
    assert_string_equal(plan->source_target, "/workspaces/workspace");
    assert_string_equal(plan->workspace_folder, "/workspaces/workspace");
    assert_null(plan->remote_user);
    assert_warnings(plan, NULL);
}

static void
a_config_with_no_image_gets_the_built_in_one_and_a_warning(void **state)
{
    g_autoptr(WsPlan) plan = plan_with("{'Image': 'a'}", (WsPlanInput){0});
    assert_string_equal(plan->image, WS_BUILTIN_IMAGE);
    assert_warnings(plan, LIST("c.json:1:2: 'Image' is not a property", "c.json:1:1: there is no"));
}

static void
registry_names_are_accepted(void **state)
{
    static const char *const names[] = {
        "debian",
        "docker:dind",
        "localhost:5000/a/b_c__d--e.f:V1.2-x",
        "[::1]:5000/a",
        "Registry.example.test/a",
        "a:1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *config = g_strdup_printf("{'image': '%s'}", names[i]);
        g_autoptr(WsPlan) plan = plan_with(config, (WsPlanInput){0});
        assert_string_equal(plan->image, names[i]);
    }
}

static void
a_config_cannot_name_an_image_on_the_host(void **state)
{
    static const char *const names[] = {
        "oci:/srv/image",
        "oci:image",
        "oci:5000/image",
        "docker-archive:a.tar",
        "oci-archive:a",
        "dir:a",
        "docker-daemon:a:b",
        "containers-storage:a",
        "${env:NOPE:oci}:a",
        "docker://debian",
        "../a",
        "/a",
        "-a",
        "Debian",
        "debian ",
        "debian\\n",
        "debian:",
        "a@sha256:12",
        "a:${templateOption:v}",
        "",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *config = g_strdup_printf("{'image': '%s'}", names[i]);
        assert_refused(config, WS_ERROR_INVALID, "c.json:1:11: 'image' must ");
    }
}

static void
the_caller_overrides_the_image(void **state)
{
    g_autoptr(WsPlan) plan = plan_with("{'image': 'a:${x}'}", (WsPlanInput){.image = "oci:/a:b"});
    assert_string_equal(plan->image, "oci:/a:b");
}

static void
bad_input_from_the_caller_is_refused(void **state)
{
    const struct {
        WsPlanInput input;
        const char *part;
    } cases[] = {
        {{.config_text = "{}"}, "both its path and its text"},
        {{.config_path = "c.json"}, "both its path and its text"},
        {{.folder_name = ".."}, "name of a folder"},
        {{.folder_name = "a/b"}, "name of a folder"},
        {{.folder_name = ""}, "name of a folder"},
        {{.image = "oci:"}, "--image must be"},
        {{.image = "dir:/a"}, "--image must be"},
        {{.env = LIST("A")}, "NAME=VALUE"},
        {{.local_env = LIST("=a")}, "NAME=VALUE"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_plan_new(&cases[i].input, &error));
        assert_error(error, WS_ERROR_INVALID, cases[i].part);
    }
}

static void
type_errors_point_at_the_value(void **state)
{
    static const char *const cases[][2] = {
        {" []", "1:2: the config must be an object"},
        {"null", "1:1: the config must be an object"},
        {"{\n  'image': 12\n}", "2:12: 'image' must be a string"},
        {"{'init': 'true'}", "1:10: 'init' must be true or false"},
        {"{'features': []}", "1:14: 'features' must be an object"},
        {"{'onCreateCommand': 1}", "1:21: 'onCreateCommand' must be a string or an array or an"},
        {"{'containerEnv': {'A': 1}}", "1:24: 'containerEnv.A' must be a string"},
        {"{'containerEnv': {'A': null}}", "1:24: 'containerEnv.A' must be a string"},
        {"{'remoteEnv': {'A=B': ''}}", "1:16: a name in 'remoteEnv'"},
        {"{'remoteEnv': {'': null}}", "1:16: a name in 'remoteEnv'"},
        {"{'remoteUser': 'a\\nb'}", "1:16: 'remoteUser' holds a control character"},
        {"{'capAdd': ['A', null]}", "1:18: each item of 'capAdd' must be a string"},
        {"{'securityOpt': [1]}", "1:18: each item of 'securityOpt' must be a string"},
        {"{'waitFor': 'never'}", "1:13: 'waitFor' must be one of"},
        {"{'userEnvProbe': 'None'}", "1:18: 'userEnvProbe' must be one of none,"},
        {"{'shutdownAction': 'x'}", "1:20: 'shutdownAction' must be one of"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *start = g_strconcat("c.json:", cases[i][1], NULL);
        assert_refused(cases[i][0], WS_ERROR_INVALID, start);
    }
}

static void
everything_unsupported_is_named_in_one_error(void **state)
{
    static const char *const cases[][2] = {
        {"'build': {'dockerfile': 'D'}", "1: \"build\""},
        {"'dockerFile': 'D'", "1: \"dockerFile\""},
        {"'context': '..'", "1: \"context\""},
        {"'dockerComposeFile': ['c.yml']", "1: \"dockerComposeFile\""},
        {"'service': 'app'", "1: \"service\""},
        {"'runServices': ['db']", "1: \"runServices\""},
        {"'features': {'./a': {}}", "1: \"features\""},
        {"'mounts': ['target=/a']", "1: \"mounts\""},
        {"'runArgs': ['-e', 'A']", "1: \"runArgs\""},
        {"'forwardPorts': ['db:80']", "18: another host's port in \"forwardPorts\""},
        {"'appPort': 80", "1: \"appPort\""},
        {"'userEnvProbe': 'loginShell'", "1: \"userEnvProbe\" other than \"none\""},
        {"'overrideCommand': false", "1: \"overrideCommand\": false"},
        {"'customizations': {'workspaced': {'a': 1}}", "35: \"customizations.workspaced.a\""},
        {"'hostRequirements': {'gpu': {'cores': 1}}", "22: \"hostRequirements.gpu\""},
        {"'securityOpt': ['no-new-privileges']", "17: a \"securityOpt\" that adds a restriction"},
    };
    g_autoptr(GString) config = g_string_new("{\n");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        g_string_append_printf(config, "%s,\n", cases[i][0]);
    g_autoptr(GError) error = NULL;
    assert_null(try_plan(g_string_append(config, "}")->str, (WsPlanInput){.image = "a"}, &error));
    assert_error(error, WS_ERROR_UNSUPPORTED, "c.json:2:1: ");

    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    assert_int_equal(g_strv_length(lines), G_N_ELEMENTS(cases));
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *start =
            g_strdup_printf("c.json:%zu:%s is not supported yet: ", i + 2, cases[i][1]);
        assert_contains(lines[i], start);
    }
}

static void
what_is_empty_informational_or_satisfied_passes_in_silence(void **state)
{
    g_autoptr(WsPlan) plan = plan_of(
        "{'$schema': 'a', 'name': 'b', 'secrets': {'C': {}}, 'extensions': ['d'], 'settings': {},"
        " 'devPort': '1234', 'portsAttributes': {'80': {}}, 'otherPortsAttributes': {'label': ''},"
        " 'customizations': {'vscode': {'a': '${env:A} ${env}'}, 'workspaced': {}},"
        " 'init': true, 'privileged': true, 'capAdd': ['SYS_PTRACE'], 'updateRemoteUserUID': false,"
        " 'securityOpt': ['seccomp=unconfined', 'label:disable'], 'waitFor': 'onCreateCommand',"
        " 'shutdownAction': 'none', 'userEnvProbe': 'none', 'overrideCommand': true,"
        " 'hostRequirements': {'gpu': 'optional'}, 'overrideFeatureInstallOrder': ['a'],"
        " 'features': {}, 'mounts': [], 'runArgs': [], 'forwardPorts': [], 'build': null,"
        " 'dockerFile': '', 'initializeCommand': '', 'remoteUser': null, 'containerUser': ''}");
    assert_warnings(plan, NULL);
    assert_null(plan->container_user);
}

static void
what_has_no_effect_is_warned_of(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'remoteUser': 'a',\n'remoteUser': ' b ',\n'entrypoint': 1,\n"
                                     "'hostRequirements': {'cpus': 4, 'gpu': false}}");
    assert_string_equal(plan->remote_user, "b");
    assert_warnings(plan, LIST("c.json:2:1: 'remoteUser' is given more than once",
                               "c.json:3:1: 'entrypoint' is not a property of devcontainer.json",
                               "c.json:4:1: 'hostRequirements' does not size"));
}

static void
warnings_are_capped(void **state)
{
    g_autoptr(GString) config = g_string_new("{");
    for (int i = 0; i < 3 * WS_PLAN_MAX_WARNINGS; i++)
        g_string_append_printf(config, "'key%d': 0,", i);
    g_autoptr(WsPlan) plan = plan_of(g_string_append(config, "}")->str);
    assert_int_equal(plan->warnings->len, WS_PLAN_MAX_WARNINGS + 1);
    assert_contains((char *)plan->warnings->pdata[WS_PLAN_MAX_WARNINGS], "more warnings");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_input_gives_the_built_in_image),
        cmocka_unit_test(a_config_with_no_image_gets_the_built_in_one_and_a_warning),
        cmocka_unit_test(registry_names_are_accepted),
        cmocka_unit_test(a_config_cannot_name_an_image_on_the_host),
        cmocka_unit_test(the_caller_overrides_the_image),
        cmocka_unit_test(bad_input_from_the_caller_is_refused),
        cmocka_unit_test(type_errors_point_at_the_value),
        cmocka_unit_test(everything_unsupported_is_named_in_one_error),
        cmocka_unit_test(what_is_empty_informational_or_satisfied_passes_in_silence),
        cmocka_unit_test(what_has_no_effect_is_warned_of),
        cmocka_unit_test(warnings_are_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
