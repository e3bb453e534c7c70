/* One Feature: its reference, its file, its options and its variables. */
#include "devcontainer/feature-image.h"
#include "devcontainer/feature-options.h"
#include "tests/unit/devcontainer/plans.h"

#define CONFIG ".devcontainer/devcontainer.json"
#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static WsFeature *
try_feature(const char *json, GError **error)
{
    g_autofree char *text = requote(json);
    return ws_feature_parse("f.json", text, "sha256:" HEX, error);
}

static WsFeature *
feature_of(const char *json)
{
    g_autoptr(GError) error = NULL;
    WsFeature *feature = try_feature(json, &error);
    assert_no_error(error);
    assert_non_null(feature);
    return feature;
}

static void
references_have_one_spelling(void **state)
{
    static const struct {
        const char *text;
        WsFeatureKind kind;
        const char *full;
    } cases[] = {
        {"Example.test/Me/Tool", WS_FEATURE_OCI, "example.test/me/tool:latest"},
        {"localhost/tool:1.2", WS_FEATURE_OCI, "localhost/tool:1.2"},
        {"registry:5000/me/tool", WS_FEATURE_OCI, "registry:5000/me/tool:latest"},
        {"example.test/a/b:1@sha256:" HEX, WS_FEATURE_OCI, "example.test/a/b@sha256:" HEX},
        {"ghcr.io/devcontainers-contrib/features/poetry:2", WS_FEATURE_OCI,
         "ghcr.io/devcontainers-extra/features/poetry:2"},
        {"node", WS_FEATURE_OCI, "ghcr.io/devcontainers/features/node:1"},
        {"golang", WS_FEATURE_OCI, "ghcr.io/devcontainers/features/go:1"},
        {"common", WS_FEATURE_OCI, "ghcr.io/devcontainers/features/common-utils:1"},
        {"./My Tool/", WS_FEATURE_LOCAL, "./.devcontainer/My Tool"},
        {"../tools/./a/../b", WS_FEATURE_LOCAL, "./tools/b"},
        {"../", WS_FEATURE_LOCAL, "."},
        {"https://example.test/A.tgz?x=1", WS_FEATURE_TARBALL, "https://example.test/A.tgz?x=1"},
        {"Me/my.repo/tool", WS_FEATURE_RELEASE, "Me/my.repo/tool@latest"},
        {"me/repo/tool@v0.1", WS_FEATURE_RELEASE, "me/repo/tool@v0.1"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(WsFeatureReference) reference =
            ws_feature_reference_parse(cases[i].text, CONFIG, &error);
        assert_no_error(error);
        g_autofree char *full = ws_feature_reference_format(reference);
        assert_string_equal(full, cases[i].full);
        assert_int_equal(reference->kind, cases[i].kind);
    }
}

static void
bad_references_say_why(void **state)
{
    static const char *const cases[][3] = {
        {"", CONFIG, "short id"},
        {"fish", CONFIG, "short id"},
        {"example.test/me/node:", CONFIG, "expected HOST"},
        {"example.test/me/node@sha256:12", CONFIG, "expected HOST"},
        {"example.test/me/node@md5:" HEX, CONFIG, "expected HOST"},
        {"oci:/etc/x", CONFIG, "expected HOST"},
        {"-x.test/a", CONFIG, "expected HOST"},
        {"me/tool", CONFIG, "OWNER/REPOSITORY/ID"},
        {"me/../tool", CONFIG, "OWNER/REPOSITORY/ID"},
        {"me/repo/tool@../../x", CONFIG, "OWNER/REPOSITORY/ID"},
        {"/etc", CONFIG, "absolute"},
        {"../../app/a", CONFIG, "out of the source"},
        {"./a/../../../../..", CONFIG, "out of the source"},
        {"../a", ".devcontainer.json", "out of the source"},
        {"./a", "/elsewhere/c.json", "outside the source"},
        {"../../\n/a", CONFIG, "control character"},
        {"file:///etc/passwd", CONFIG, "https://"},
        {"https:///a.tgz", CONFIG, "https://"},
        {"https://me:word@example.test/a.tgz", CONFIG, "login"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_feature_reference_parse(cases[i][0], cases[i][1], &error));
        assert_error(error, WS_ERROR_INVALID, cases[i][2]);
    }
}

static void
a_release_is_looked_for_under_two_names(void **state)
{
    static const char *const cases[][2] = {
        {"me/repo/tool", "https://github.com/me/repo/releases/latest/download/"},
        {"me/repo/tool@v1", "https://github.com/me/repo/releases/download/v1/"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsFeatureReference) release = ws_feature_reference_parse(cases[i][0], NULL, NULL);
        g_auto(GStrv) urls = ws_feature_reference_urls(release);
        g_autofree char *actual = g_strjoinv(" ", urls);
        g_autofree char *expected = g_strconcat(cases[i][1], "tool.tgz ", cases[i][1],
                                                "devcontainer-feature-tool.tgz", NULL);
        assert_string_equal(actual, expected);
    }
}

static void
mistakes_in_the_file_have_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"[]", "f.json:1:1: the file must hold an object"},
        {"{\n'id': 'a'\n'name': 'a'}", "f.json:3:"},
        {"{'entrypoint': ['a']}", "f.json:1:16: \"entrypoint\" must be a string"},
        {"{'installsAfter': ['a', 1]}", "f.json:1:25: each item of \"installsAfter\""},
        {"{'options': {'a': true}}", "f.json:1:19: an option must be an object"},
        {"{'options': {'a': {'default': {}}}}", "f.json:1:31: this must be a string"},
        {"{'options': {'a': {'enum': 'b'}}}", "f.json:1:28: \"enum\" must be an array"},
        {"{'containerEnv': {'A=B': ''}}", "f.json:1:19: a name cannot"},
        {"{'dependsOn': {'./a': 1}}", "f.json:1:23: this must be an object"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(try_feature(cases[i][0], &error));
        assert_error(error, WS_ERROR_INVALID, cases[i][1]);
    }
}

static void
options_become_variables(void **state)
{
    g_autoptr(WsFeature) feature =
        feature_of("// A comment.\n{'options': {'installZsh': {'default': true},"
                   " 'version': {'default': 'latest'}, '3d-mode': {'default': [1, 'b']},"
                   " 'none': {'type': 'string'}, '__é.x': {'default': ''},}}");
    g_autofree char *text = ws_feature_options_format(
        feature, LIST("Version=1=2", "odd=$HOME \\$1 \"q\" \\\" `x`\n\\"));
    assert_string_equal(text, "INSTALLZSH=\"true\"\nVERSION=\"1=2\"\n_D_MODE=\"1,b\"\n_X=\"\"\n"
                              "ODD=\"$HOME \\$1 \\\"q\\\" \\\" \\`x\\`\n\\\\\"\n");
}

static void
doubtful_options_are_named(void **state)
{
    g_autoptr(WsFeature) feature =
        feature_of("{'options': {'closed': {'enum': ['a', 'b']}, 'open': {'proposals': ['a']}}}");
    g_auto(GStrv) doubts = ws_feature_options_check(
        feature, LIST("closed=a", "Closed=c", "open=c", "version=latest", "opne=a"));
    g_autofree char *all = g_strjoinv("; ", doubts);
    assert_string_equal(all, "takes one of a, b as \"closed\", not \"c\"; has no option \"opne\"");
}

static void
container_env_expands_as_in_a_dockerfile(void **state)
{
    static const char *const cases[][2] = {
        {"${FIRST}/bin:$PATH:${PATH}", "/opt/bin:/bin:/bin"},
        {"${containerEnv:PATH}", "/bin"},
        {"[$NOPE${NOPE}]", "[]"},
        {"${NOPE:-a$PATH}${EMPTY:-b}${EMPTY-c}${PATH:-d}", "a/binb/bin"},
        {"${PATH:+:${PATH}}${EMPTY:+a}${NOPE+b}", ":/bin"},
        {"$ } $", "$ } $"},
        {"${PATH", "/bin"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *json =
            g_strdup_printf("{'containerEnv': {'FIRST': '/opt', 'PATH': '%s'}}", cases[i][0]);
        g_autoptr(WsFeature) feature = feature_of(json);
        g_auto(GStrv) env = g_strsplit("PATH=/bin EMPTY=", " ", -1);
        assert_true(ws_feature_extend_env(feature, &env, NULL));
        assert_string_equal(g_environ_getenv(env, "PATH"), cases[i][1]);
    }
}

static void
container_env_cannot_grow_without_end(void **state)
{
    g_autofree char *many = repeat("$A", 1000);
    g_autofree char *deep = repeat("${N:-", 100000);
    const char *values[] = {many, deep};
    for (gsize i = 0; i < G_N_ELEMENTS(values); i++) {
        g_autofree char *json =
            g_strdup_printf("{'containerEnv': {'A': '%0999d', 'B': '%s'}}", 0, values[i]);
        g_autoptr(WsFeature) feature = feature_of(json);
        g_auto(GStrv) env = NULL;
        g_autoptr(GError) error = NULL;
        assert_false(ws_feature_extend_env(feature, &env, &error));
        assert_error(error, WS_ERROR_INVALID, "larger than 128 KiB");
    }
}

static void
the_rest_of_an_images_config_is_kept(void **state)
{
    static const char *const cases[][2] = {
        {"{'os':'linux','config':null}",
         "{'os':'linux','config':{'Env':['A=1'],'Labels':{'devcontainer.metadata':'[]'}}}"},
        {"{'config':{'User':'dev','Env':['B=2'],'Labels':{'team':'x'}}}",
         "{'config':{'User':'dev','Env':['A=1'],"
         "'Labels':{'team':'x','devcontainer.metadata':'[]'}}}"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *base = requote(cases[i][0]);
        g_autofree char *expected = requote(cases[i][1]);
        g_autofree char *config = ws_feature_image_config(base, LIST("A=1"), "[]", NULL);
        assert_string_equal(config, expected);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_have_one_spelling),
        cmocka_unit_test(bad_references_say_why),
        cmocka_unit_test(a_release_is_looked_for_under_two_names),
        cmocka_unit_test(mistakes_in_the_file_have_their_place),
        cmocka_unit_test(options_become_variables),
        cmocka_unit_test(doubtful_options_are_named),
        cmocka_unit_test(container_env_expands_as_in_a_dockerfile),
        cmocka_unit_test(container_env_cannot_grow_without_end),
        cmocka_unit_test(the_rest_of_an_images_config_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
