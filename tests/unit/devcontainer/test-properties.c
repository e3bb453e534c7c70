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
        {{.copy_in = LIST("a")}, "--copy-in needs an absolute path"},
        {{.repo_names = LIST("..")}, "a repository's folder"},
        {{.repo_names = LIST("a", "a")}, "two sources would go to /workspaces/a"},
        {{.repo_names = LIST("a"), .folder_name = "a"}, "two sources"},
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
        {"{'build': {'args': []}}", "1:20: 'args' must be an object"},
        {"{'dockerFile': 'D', 'build': {'args': {'A': {}}}}", "1:45: 'A' must be a string, a"},
        {"{'dockerFile': 'D', 'build': {'options': [1]}}", "1:43: each item of 'options'"},
        {"{'dockerComposeFile': 'c'}", "1:2: 'dockerComposeFile' needs 'service'"},
        {"{'dockerComposeFile': [1], 'service': 'a'}", "1:24: each path in 'dockerComposeFile'"},
        {"{'dockerComposeFile': 'c', 'service': '-a'}", "1:39: '-a' cannot name a service"},
        {"{'dockerComposeFile': 'c', 'service': 'a', 'runServices': ['b c']}", "1:60: 'b c'"},
        {"{'features': {'a': 1}}", "1:20: 'a' must be true or false or a string or an object"},
        {"{'features': {'a': {'b=': 1}}}", "1:21: a name in 'a'"},
        {"{'mounts': [1]}", "1:13: each item of 'mounts' must be a string or an object"},
        {"{'mounts': [{'target': 1}]}", "1:24: 'target' must be a string"},
        {"{'runArgs': [1]}", "1:14: each item of 'runArgs' must be a string"},
        {"{'appPort': [true]}", "1:14: a port to publish must be"},
        {"{'hostRequirements': {'cpus': -1}}", "1:31: 'cpus' must be a number of"},
        {"{'hostRequirements': {'memory': 'lots'}}", "1:33: 'memory' must be a size"},
        {"{'hostRequirements': {'gpu': 'yes'}}", "1:30: 'gpu' must be true, false"},
        {"{'customizations': {'workspaced': {'docker': 1}}}", "1:46: 'docker' must be true or"},
        {"{'shutdownAction': 'x'}", "1:20: 'shutdownAction' must be one of"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *start = g_strconcat("c.json:", cases[i][1], NULL);
        assert_refused(cases[i][0], WS_ERROR_INVALID, start);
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
                                     "'securityOpt': ['no-new-privileges']}");
    assert_string_equal(plan->remote_user, "b");
    assert_warnings(plan, LIST("c.json:2:1: 'remoteUser' is given more than once",
                               "c.json:3:1: 'entrypoint' is not a property of devcontainer.json",
                               "c.json:4:17: the security option no-new-privileges was skipped"));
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

static void
a_misspelt_name_gives_the_nearest(void **state)
{
    static const char *const cases[][3] = {
        {"'postCreateComand': ''", "1:2", "postCreateCommand"},
        {"'post_create': ''", "1:2", "postCreateCommand"},
        {"'fowardPort': []", "1:2", "forwardPorts"},
        {"'dockerfile': ''", "1:2", "dockerFile"},
        {"'build': {'dockerFile': ''}", "1:12", "dockerfile"},
        {"'hostRequirements': {'cpu': 1}", "1:23", "cpus"},
        {"'mounts': [{'target': '/a', 'suorce': 'a'}]", "1:30", "source"},
        {"'mounts': ['target=/a,read-only']", "1:13", "readonly"},
        {"'customizations': {'workspace': {}}", "1:21", "workspaced"},
        {"'customizations': {'workspaced': {'doker': true}}", "1:36", "docker"},
        {"'runArgs': ['--privilged']", "1:14", "--privileged"},
        {"'colour': 1", "1:2", NULL},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *config = g_strdup_printf("{%s}", cases[i][0]);
        g_autoptr(WsPlan) plan = plan_of(config);
        g_autofree char *start = g_strdup_printf("c.json:%s: '", cases[i][1]);
        assert_warnings(plan, LIST(start));
        g_autofree char *end = cases[i][2] == NULL
                                   ? g_strdup("was skipped")
                                   : g_strdup_printf("; did you mean \"%s\"?", cases[i][2]);
        if (!g_str_has_suffix(plan->warnings->pdata[0], end))
            fail_msg("%s", (char *)plan->warnings->pdata[0]);
    }
}

static void
host_requirements_take_the_largest(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'hostRequirements': {'cpus': 4, 'memory': '1gb'}}");
    apply_label(plan, "[{'hostRequirements': {'cpus': 2, 'memory': '2048mb', 'storage': '1tb'}},"
                      " {'hostRequirements': {'storage': '5', 'gpu': false}}]");
    assert_int_equal(plan->cpus, 4);
    assert_int_equal(plan->memory, 2ULL << 30);
    assert_int_equal(plan->storage, 1ULL << 40);
    assert_null(plan->refusal);
}

static void
a_required_gpu_is_refused(void **state)
{
    assert_refusal("{'hostRequirements': {'gpu': true}}", "c.json:1:23: a GPU is required");
    assert_refusal("{'hostRequirements': {'gpu': {}}}", "c.json:1:23: a GPU is required");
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
        cmocka_unit_test(what_is_empty_informational_or_satisfied_passes_in_silence),
        cmocka_unit_test(what_has_no_effect_is_warned_of),
        cmocka_unit_test(warnings_are_capped),
        cmocka_unit_test(a_misspelt_name_gives_the_nearest),
        cmocka_unit_test(host_requirements_take_the_largest),
        cmocka_unit_test(a_required_gpu_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
