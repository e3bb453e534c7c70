#include "common/registry-login.h"
#include "tests/unit/scratch.h"
#include "workspaced/build/registries.h"
#include "workspaced/settings.h"

static void
a_closed_registry_needs_the_operators_word(void **state)
{
    static const char *const cases[][3] = {
        {"public.test:443", "203.0.113.1", NULL},
        {"public.test:443", "203.0.113.9", "an address of this host"},
        {"public.test:443", "127.0.0.1", "a loopback address"},
        {"public.test:443", "10.1.0.1", "name public.test:443 in egress.registries"},
        {"inner.test:5000", "10.1.0.1", NULL},
        {"inner.test:5001", "10.1.0.1", "egress.registries"},
        {"inner.test:5000", "169.254.169.254", "which nothing opens"},
    };
    put_file(
        "config.json",
        "{\"egress\": {\"registries\": [\"inner.test:5000\"], \"private\": [\"10.0.0.0/8\"]}}");
    g_autoptr(WsSettings) settings = ws_settings_load("config.json", NULL);
    g_autoptr(GArray) own = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(WsAddress)), 1);
    assert_true(ws_address_parse("203.0.113.9", &g_array_index(own, WsAddress, 0)));
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsTarget) target = ws_target_parse(cases[i][0], NULL);
        WsAddress address;
        assert_true(ws_address_parse(cases[i][1], &address));
        g_autoptr(GError) error = NULL;
        assert_int_equal(
            ws_registry_check_address(target, &address, &settings->egress, own, &error),
            cases[i][2] == NULL);
        if (cases[i][2] != NULL)
            assert_error(error, WS_ERROR_DENIED, cases[i][2]);
    }
}

static void
a_login_is_found_in_a_file_and_survives_the_wire(void **state)
{
    static const char *const cases[][3] = {
        {"docker.io", "hub", "a:b"},  {"token.test", "<token>", "t"}, {"empty.test", NULL, NULL},
        {"nocolon.test", NULL, NULL}, {"absent.test", NULL, NULL},
    };
    put_file("auth.json",
             "{\"auths\": {\"https://index.docker.io/v1/\": {\"auth\": \"aHViOmE6Yg==\"},"
             "\"token.test\": {\"auth\": \"eDo=\", \"identitytoken\": \"t\"},"
             "\"empty.test\": {}, \"nocolon.test\": {\"auth\": \"eA==\"}}}");
    g_setenv("REGISTRY_AUTH_FILE", "auth.json", TRUE);
    g_setenv("DOCKER_CONFIG", ".", TRUE);
    g_setenv("XDG_CONFIG_HOME", "/nonexistent", TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(WsRegistryLogin) found = ws_registry_login_find(cases[i][0], &error);
        if (cases[i][1] == NULL) {
            assert_error(error, WS_ERROR_NOT_FOUND, "not logged in");
            continue;
        }
        g_autoptr(json_object) array = json_object_new_array();
        json_object_array_add(array, ws_registry_login_to_json(found));
        g_autoptr(GPtrArray) logins = ws_registry_logins_read(array, NULL);
        assert_null(ws_registry_logins_get(logins, "other.test"));
        assert_string_equal(ws_registry_logins_get(logins, cases[i][0])->user, cases[i][1]);
        assert_string_equal(ws_registry_logins_get(logins, cases[i][0])->secret, cases[i][2]);
    }
}

static void
a_malformed_login_is_refused(void **state)
{
    static const char *const cases[] = {
        "[1]",
        "[null]",
        "[{\"host\": \"a\", \"user\": \"b\"}]",
        "[{\"host\": \"a\", \"user\": null, \"secret\": \"c\"}]",
        "[{\"host\": \"a\", \"user\": \"b\", \"secret\": \"c\", \"file\": \"/etc/passwd\"}]",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_object) array = ws_json_parse(cases[i], strlen(cases[i]), NULL);
        g_autoptr(GError) error = NULL;
        assert_null(ws_registry_logins_read(array, &error));
        assert_error(error, WS_ERROR_INVALID, "in the registry logins");
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_closed_registry_needs_the_operators_word),
        scratch_test(a_login_is_found_in_a_file_and_survives_the_wire),
        cmocka_unit_test(a_malformed_login_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
