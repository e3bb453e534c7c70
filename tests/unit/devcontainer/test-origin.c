#include "tests/unit/devcontainer/plans.h"

static const WsPlanInput nested = {.config_path = ".devcontainer/c.json"};

static void
paths_of_a_build_start_in_the_configs_folder(void **state)
{
    static const char *const cases[][3] = {
        {"'build': {'dockerfile': 'D'}", ".devcontainer/D", ".devcontainer"},
        {"'build': {'dockerfile': '../a/./D'}", "a/D", "a"},
        {"'build': {'dockerfile': 'D', 'context': '..'}", ".devcontainer/D", "."},
        {"'build': {'dockerfile': '${localWorkspaceFolder}/D', 'context': '../a/'}", "D", "a"},
        {"'dockerFile': '../D', 'context': '.'", "D", ".devcontainer"},
        {"'dockerFile': '../D', 'build': {'context': 'a'}", "D", ".devcontainer/a"},
        {"'build': {'dockerfile': '../D'}, 'context': 'a', 'image': 'b'", "D", "."},
    };
    static const char *const origins[] = {"/home/me/app", "https://example.test/app.git"};
    for (gsize i = 0; i < G_N_ELEMENTS(cases) * 2; i++) {
        g_autofree char *config = g_strdup_printf("{%s}", cases[i / 2][0]);
        WsPlanInput input = {.config_path = nested.config_path, .local_folder = origins[i % 2]};
        g_autoptr(WsPlan) plan = plan_with(config, input);
        assert_null(plan->image);
        assert_null(plan->refusal);
        assert_string_equal(plan->build->dockerfile, cases[i / 2][1]);
        assert_string_equal(plan->build->context, cases[i / 2][2]);
    }
}

static void
a_build_has_args_a_target_and_options(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_with("{'dockerFile': 'D', 'build': {'target': 'dev', 'cacheFrom': ['a'], 'options': "
                  "['--x', 'y'],"
                  " 'args': {'A': '${localWorkspaceFolderBasename}', 'B': 1, 'C': null, 'D': ''}}}",
                  nested);
    assert_string_equal(plan->build->target, "dev");
    assert_items(plan->build->args, "A=app|B=1|D=");
    assert_items(plan->build->options, "--x|y");
    assert_warnings(plan, NULL);
}

static void
no_path_leaves_the_source(void **state)
{
    static const char *const cases[][2] = {
        {"{'dockerFile': '../D'}", "1:16: '../D'"},
        {"{'dockerFile': '/etc/passwd'}", "1:16: '/etc/passwd'"},
        {"{'dockerFile': '${localWorkspaceFolder}-b/D'}", "1:16: '/home/me/app-b/D'"},
        {"{'dockerFile': 'D', 'context': 'a/../..'}", "1:32: 'a/../..'"},
        {"{'dockerComposeFile': ['a', '../b'], 'service': 'a'}", "1:29: '../b'"},
        {"{'features': {'./../a': {}}}", "1:15: './../a'"},
        {"{'runArgs': ['--env-file', '/etc/environment']}", "1:28: '/etc/environment'"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *start = g_strdup_printf("c.json:%s is outside the source", cases[i][1]);
        assert_refusal(cases[i][0], start);
    }
    g_autoptr(WsPlan) plan =
        plan_with("{'dockerFile': 'D'}", (WsPlanInput){.config_path = "/srv/c.json"});
    assert_contains(plan->refusal, "is outside the source");
}

static void
a_templates_placeholder_is_refused(void **state)
{
    assert_refusal("{'image': 'a:${templateOption:v}'}", "c.json:1:11: 'image' has a placeholder");
}

static void
the_image_flag_beats_a_build_and_compose(void **state)
{
    g_autoptr(WsPlan) plan = plan_of("{'dockerFile': '../D', 'dockerComposeFile': 'c'}");
    assert_string_equal(plan->image, "base");
    assert_true(plan->build == NULL && plan->compose == NULL && plan->refusal == NULL);
    assert_warnings(plan, LIST("c.json:1:24: 'dockerComposeFile' was skipped, as --image"));
}

static void
compose_is_read(void **state)
{
    g_autoptr(WsPlan) plan =
        plan_with("{'dockerComposeFile': ['../a.yml', 'b.yml'], 'service': 'app',"
                  " 'runServices': ['db'],\n'runArgs': ['-u', 'a'],\n'appPort': 1}",
                  nested);
    assert_null(plan->image);
    assert_items(plan->compose->files, "a.yml|.devcontainer/b.yml");
    assert_string_equal(plan->compose->service, "app");
    assert_items(plan->compose->run_services, "db");
    assert_string_equal(plan->workspace_folder, "/");
    assert_null(plan->container_user);
    assert_warnings(plan, LIST(".devcontainer/c.json:2:1: 'runArgs' was skipped",
                               ".devcontainer/c.json:3:1: 'appPort' was skipped"));

    g_autoptr(WsPlan) bare = plan_with("{'dockerComposeFile': [], 'service': 'app'}", nested);
    assert_items(bare->compose->files, "");
    assert_null(bare->compose->run_services);
}

static void
features_keep_their_options_as_text(void **state)
{
    g_autoptr(WsPlan) plan = plan_of(
        "{'features': {'Example.test/a:1': {'x': true, 'y': 1.50, 'z': ['a', 2], 'n': null},"
        " './b': '3', 'c': false, 'd': null}, 'overrideFeatureInstallOrder': ['c']}");
    static const char *const expected[][2] = {
        {"Example.test/a:1", "x=true|y=1.50|z=a,2"}, {"./b", "version=3"}, {"c", ""}};
    assert_int_equal(plan->features->len, G_N_ELEMENTS(expected));
    for (gsize i = 0; i < G_N_ELEMENTS(expected); i++) {
        const WsFeatureRequest *request = plan->features->pdata[i];
        assert_string_equal(request->reference, expected[i][0]);
        assert_items(request->options, expected[i][1]);
    }
    assert_string_equal(((WsFeatureRequest *)plan->features->pdata[0])->place, "c.json:1:15");
    assert_items(plan->feature_order, "c");
}

#define OFFICIAL "ghcr.io/devcontainers/features/"
#define SOCKET "'mounts': ['type=bind,source=/var/run/docker.sock,target=/s']"
#define DOCKER(value) "'customizations': {'workspaced': {'docker': " value "}}"
#define INSTALLED(id)                                                                              \
    "{'id': '" OFFICIAL id ":2', 'entrypoint': '/init', 'mounts': ['src=a,dst=/a']}"

static void
docker_comes_from_the_guest_system(void **state)
{
    static const struct {
        const char *config;
        const char *label;
        gboolean has_docker;
        const char *mounts;
        const char *entrypoints;
    } cases[] = {
        {"{}", "{}", FALSE, "", ""},
        {"{'features': {'" OFFICIAL "docker-in-docker:2': {}},"
         " 'overrideFeatureInstallOrder': ['" OFFICIAL "docker-in-docker']}",
         "{}", TRUE, "", ""},
        {"{'features': {'Docker-In-Docker': 'latest'}}", "{" DOCKER("false") "}", TRUE, "", ""},
        {"{'features': {'" OFFICIAL "docker-outside-of-docker@sha256:1': {}}}", "{}", TRUE,
         "bind:_source:/home/me/app", ""},
        {"{'features': {'docker-from-docker': {}}}", "{}", TRUE, "bind:_source:/home/me/app", ""},
        {"{" SOCKET "}", "{}", TRUE, "docker-socket::/s", ""},
        {"{}", "{" SOCKET "}", TRUE, "docker-socket::/s", ""},
        {"{" DOCKER("true") "}", "{" DOCKER("false") "}", TRUE, "", ""},
        {"{}", "{" DOCKER("true") "}", TRUE, "", ""},
        {"{" DOCKER("false") ", " SOCKET "}", "{" DOCKER("true") "}", FALSE, "", ""},
        {"{'features': {'docker-in-docker': {}}}", INSTALLED("docker-in-docker"), FALSE,
         "volume:a:/a", "/init"},
        {"{" DOCKER("true") "}", INSTALLED("docker-in-docker"), TRUE, "", ""},
        {"{}", INSTALLED("docker-outside-of-docker"), TRUE, "bind:_source:/home/me/app", ""},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsPlan) plan = plan_of(cases[i].config);
        apply_label(plan, cases[i].label);
        assert_int_equal(plan->has_docker, cases[i].has_docker);
        assert_int_equal(plan->features->len, 0);
        assert_items(plan->feature_order, "");
        assert_mounted(plan, cases[i].mounts);
        assert_items(plan->entrypoints, cases[i].entrypoints);
        assert_warnings(plan, NULL);
    }
    g_autoptr(WsPlan) other = plan_of("{'features': {'example.test/a/docker-in-docker': {}}}");
    assert_true(!other->has_docker && other->features->len == 1);
}

static void
the_source_hides_nothing_at_its_path_on_the_host(void **state)
{
    static const char *const origins[] = {
        "/app",
        "/home/me",
        "/usr/local",
        "/var/lib",
        "/dev/shm/app",
        "/workspaces/app",
        "https://example.test/app",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(origins); i++) {
        g_autoptr(WsPlan) plan = plan_with("{'image': 'a', 'features': {'docker-from-docker': {}}}",
                                           (WsPlanInput){.local_folder = origins[i]});
        assert_mounted(plan, "");
        assert_warnings(plan, NULL);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_of_a_build_start_in_the_configs_folder),
        cmocka_unit_test(a_build_has_args_a_target_and_options),
        cmocka_unit_test(no_path_leaves_the_source),
        cmocka_unit_test(a_templates_placeholder_is_refused),
        cmocka_unit_test(the_image_flag_beats_a_build_and_compose),
        cmocka_unit_test(compose_is_read),
        cmocka_unit_test(features_keep_their_options_as_text),
        cmocka_unit_test(docker_comes_from_the_guest_system),
        cmocka_unit_test(the_source_hides_nothing_at_its_path_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
