#include "tests/unit/devcontainer/plans.h"

#include "devcontainer/jsonc.h"

static void
assert_reads_as(const char *text, const char *expected)
{
    g_autofree char *jsonc = requote(text);
    g_autofree char *json = requote(expected);
    g_autoptr(GError) error = NULL;
    g_autoptr(WsJsonc) root = ws_jsonc_parse("c.json", jsonc, &error);
    assert_no_error(error);
    g_autofree char *actual = ws_json_format(root->value, FALSE);
    assert_string_equal(actual, json);
}

static void
comments_are_skipped(void **state)
{
    assert_reads_as("// top\n{/* a */'a'/**/:/* ' */1// '\n}// end", "{'a':1}");
    assert_reads_as("{/* one **/ 'a': 1, /* two */ 'b': 2}", "{'a':1,'b':2}");
    assert_reads_as("{/*/ 'a': 1, */ 'b': 2}", "{'b':2}");
    assert_reads_as("{// one\r'a': 1, // two\r\n'b': 2}", "{'a':1,'b':2}");
}

static void
strings_are_left_alone(void **state)
{
    assert_reads_as("['http://a/*b*/', 'c,]', '\\'//', '\\\\', '\\\\u0000']",
                    "['http://a/*b*/','c,]','\\'//','\\\\','\\\\u0000']");
    assert_reads_as("['\\u00e9\\ud83d\\ude00', 'a\tb']", "['é😀','a\\tb']");
}

static void
trailing_commas_are_skipped(void **state)
{
    assert_reads_as("{'a': [1, 2, /* 3 */ ], 'b': {'c': null,}, // end\n}",
                    "{'a':[1,2],'b':{'c':null}}");
}

static void
spaces_copied_from_a_web_page_are_spaces(void **state)
{
    assert_reads_as("\ufeff{\u00a0'a':\u30001}", "{'a':1}");
}

static void
the_last_of_repeated_keys_wins_whatever_its_type(void **state)
{
    const char *text = "{\"a\": [{\"x\": 1}], \"b\": 2,\n \"\\u0061\": {\"y\": [3]}, \"b\": null}";
    g_autoptr(WsJsonc) root = ws_jsonc_parse("c.json", text, NULL);
    const WsJsonc *a = ws_jsonc_member(root, "a");
    assert_int_equal(root->children->len, 2);
    assert_null(ws_jsonc_member(root, "b"));
    assert_true(a->is_repeated);
    assert_int_equal(a->key_place.line, 2);
    assert_int_equal(ws_jsonc_member(a, "y")->place.column, 18);
}

static void
syntax_errors_have_a_place_and_a_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "1:1: there is no JSON"},
        {" // nothing\n", "1:1: there is no JSON"},
        {"{\n 'a': 1\n 'b': 2}", "3:2: expected a comma or }"},
        {"{\r\n 'a': [1 2]}", "2:10: expected a comma or ]"},
        {"{\r 'a' 1}", "2:6: expected a colon"},
        {"{/* é😀 */ 'a': }", "1:16: expected a value"},
        {"{,}", "1:2: expected a name"},
        {"{'a': 1,,}", "1:9: expected a name"},
        {"{'a': [,]}", "1:8: expected a value"},
        {"{'a':,}", "1:6: expected a value"},
        {"{'a': [1}", "1:9: expected a comma or ]"},
        {"{'a': {}", "1:9: the text ends"},
        {"{'a': 1", "1:8: the text ends"},
        {"{} {}", "1:4: there is more"},
        {"{},", "1:3: there is more"},
        {"{}}", "1:3: there is more"},
        {"{} /* a", "1:4: this comment never ends"},
        {"{'a': 'b\n'}", "1:7: this string does not end"},
        {"{'a': 'C:\\src'}", "1:10: this is not an escape"},
        {"{'a': '\\u12'}", "1:8: this is not an escape"},
        {"{'a': '\\", "1:8: this is not an escape"},
        {"{'a\\u0000b': 1}", "1:4: a string cannot hold a NUL"},
        {"{a: 1}", "1:2: unexpected a;"},
        {"{'a': TRUE}", "1:7: unexpected TRUE"},
        {"{'a': NaN}", "1:7: unexpected NaN"},
        {"{'a': 012}", "1:7: unexpected 012"},
        {"{'a': 1.}", "1:7: unexpected 1."},
        {"{“a”: 1}", "1:2: unexpected U+201C"},
        {"# a\n{}", "1:1: unexpected #; a comment starts with //"},
        {"```json\n{}\n```", "1:1: unexpected `"},
        {"{'a': '\xe9'}", "1:8: this is not UTF-8"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *start = g_strconcat("c.json:", cases[i][1], NULL);
        assert_refused(cases[i][0], WS_ERROR_INVALID, start);
    }
}

static void
single_quotes_are_refused(void **state)
{
    g_autoptr(GError) error = NULL;
    assert_null(ws_jsonc_parse("c.json", "{'a': 1}", &error));
    assert_error(error, WS_ERROR_INVALID, "c.json:1:2: unexpected '");
}

static void
depth_is_capped(void **state)
{
    g_autofree char *opening = repeat("[", WS_JSONC_MAX_DEPTH);
    g_autofree char *closing = repeat("]", WS_JSONC_MAX_DEPTH);
    g_autofree char *deepest = g_strconcat(opening, closing, NULL);
    assert_reads_as(deepest, deepest);
    g_autofree char *deeper = repeat("[", 20000);
    assert_refused(deeper, WS_ERROR_INVALID, "c.json:1:33: values are nested more than 32 deep");
}

static void
size_is_capped(void **state)
{
    g_autofree char *large = g_strnfill(WS_JSONC_MAX_BYTES + 1, ' ');
    assert_refused(large, WS_ERROR_INVALID, "c.json:1:1: this is larger than 1 MiB");
    g_autofree char *items = repeat("0,", WS_JSONC_MAX_VALUES);
    g_autofree char *many = g_strconcat("[", items, "]", NULL);
    assert_refused(many, WS_ERROR_INVALID, "c.json:1:20000: there are more than 10000 values");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_are_skipped),
        cmocka_unit_test(strings_are_left_alone),
        cmocka_unit_test(trailing_commas_are_skipped),
        cmocka_unit_test(spaces_copied_from_a_web_page_are_spaces),
        cmocka_unit_test(the_last_of_repeated_keys_wins_whatever_its_type),
        cmocka_unit_test(syntax_errors_have_a_place_and_a_cause),
        cmocka_unit_test(single_quotes_are_refused),
        cmocka_unit_test(depth_is_capped),
        cmocka_unit_test(size_is_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
