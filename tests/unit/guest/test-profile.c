#include "guest/server/profile.h"
#include "tests/unit/unit.h"

static void
only_a_fixed_path_is_made_a_default(void **state)
{
    static const char *const cases[][2] = {
        {"if root; then\n  PATH=\"/sbin:/bin\"\nfi\n",
         "if root; then\n  PATH=${PATH:-\"/sbin:/bin\"}\nfi\n"},
        {"export PATH=/bin", "export PATH=${PATH:-/bin}"},
        {"PATH=${PATH:-/bin}"},
        {"PATH=/opt:$PATH"},
        {"PATH=/bin; export PATH"},
        {"PATH=/bin:\\\n/sbin"},
        {"MANPATH=/man"},
        {"# PATH=/bin"},
        {"PATH="},
        {""},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = ws_profile_keep_path(cases[i][0]);
        assert_string_equal(text, cases[i][cases[i][1] != NULL]);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_fixed_path_is_made_a_default)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
