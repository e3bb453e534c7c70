#include "common/names.h"
#include "tests/unit/unit.h"

static void
a_reference_and_a_full_name_stand_for_each_other(void **state)
{
    static const struct {
        const char *user;
        const char *given;
        const char *full;
        const char *shown;
    } cases[] = {
        {"admin", "api", "api", "api"},
        {"admin", "admin/api", "api", "api"},
        {"admin", "alice/api", "alice/api", "alice/api"},
        {"alice", "api", "alice/api", "api"},
        {"alice", "alice/api", "alice/api", "api"},
        {"alice", "admin/api", "api", "admin/api"},
        {"al", "alice/api", "alice/api", "alice/api"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *full = ws_name_qualify(cases[i].user, cases[i].given);
        g_autofree char *shown = ws_name_relative(cases[i].user, full);
        assert_true(ws_reference_check(cases[i].given, NULL));
        assert_string_equal(full, cases[i].full);
        assert_string_equal(shown, cases[i].shown);
        assert_string_equal(ws_name_short(full), "api");
        assert_int_equal(ws_name_belongs_to(full, cases[i].user), g_str_equal(shown, "api"));
    }
}

static void
a_bad_reference_never_becomes_a_good_name(void **state)
{
    static const char *const bad[] = {"",    "/",     "/api",   "alice/",          "admin/",
                                      "A/b", "a/b/c", "../api", "admin/alice/api", "admin//api"};
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autofree char *of_first = ws_name_qualify(WS_FIRST_USER, bad[i]);
        g_autofree char *of_other = ws_name_qualify("alice", bad[i]);
        assert_false(ws_reference_check(bad[i], NULL));
        assert_false(ws_reference_check(of_first, NULL));
        assert_false(ws_reference_check(of_other, NULL));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reference_and_a_full_name_stand_for_each_other),
        cmocka_unit_test(a_bad_reference_never_becomes_a_good_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
