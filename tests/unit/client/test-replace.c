#include "tests/unit/unit.h"

#include "client/mcp/replace.h"

/* The result, or else the error's message. */
static char *
replace(const char *text, const char *old_text, const char *new_text, gboolean is_everywhere)
{
    g_autoptr(GBytes) file = g_bytes_new(text, strlen(text));
    g_autoptr(GError) error = NULL;
    WsReplaced replaced;
    g_autoptr(GBytes) result = ws_replace(
        file, &(WsReplacement){old_text, new_text, is_everywhere, 30}, &replaced, &error);
    if (result == NULL)
        return g_strdup(error->message);
    return g_strndup(g_bytes_get_data(result, NULL), g_bytes_get_size(result));
}

static void
it_changes_only_what_was_quoted(void **state)
{
    static const char *const cases[][4] = {
        {"a\xff\nb\nc", "b\n", "", "a\xff\nc"},
        {"aaa", "a", "aa", "aaaaaa"},
        {"a\r\nb\r\nc\r\n", "a\nb", "x\ny", "x\r\ny\r\nc\r\n"},
        {"a\r\nb\r\n", "a", "x\ny", "x\r\ny\r\nb\r\n"},
        {"a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n"},
        {"a\r\nb\n", "b", "x\ny", "a\r\nx\ny\n"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *result = replace(cases[i][0], cases[i][1], cases[i][2], TRUE);
        assert_string_equal(result, cases[i][3]);
    }
}

static void
a_refusal_says_what_to_quote(void **state)
{
    static const char *const cases[][3] = {
        {"a\nb\na\n", "a", "at lines 1, 3; quote more"},
        {"aaa", "aa", "more than once"},
        {"x\n\tif a:\n\t\tb\n", "  if a:\n    b", "first line is like line 2"},
        {"", "a", "neither is its first line"},
        {"a", "", "call write_file"},
        {"the twenty-eight bytes of it", "it", "would grow"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *result = replace(cases[i][0], cases[i][1], "longer", FALSE);
        assert_contains(result, cases[i][2]);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_changes_only_what_was_quoted),
        cmocka_unit_test(a_refusal_says_what_to_quote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
