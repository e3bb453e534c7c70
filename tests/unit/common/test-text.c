#include "common/json.h"
#include "common/order.h"
#include "common/text.h"
#include "tests/unit/unit.h"

static char *
random_text(GRand *random)
{
    static const char *const pieces[] = {
        "a",    "80",   "\\",   "\n",           "\033",         "\x7f", "\xc2\x9b",
        "\xff", "\xc3", "\xa9", "\xef\xbf\xbd", "\xe2\x80\xa8", "\"",   "-"};
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 0, 90); left > 0; left--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(text, FALSE);
}

static void
assert_printable(const char *text)
{
    assert_true(g_utf8_validate(text, -1, NULL));
    for (; *text != '\0'; text = g_utf8_next_char(text))
        assert_false(g_unichar_iscntrl(g_utf8_get_char(text)));
}

static void
any_bytes_are_safe_to_print_and_survive_json(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autofree char *bytes = random_text(random);
        g_autofree char *escaped = ws_text_escape_name(bytes);
        assert_printable(escaped);

        g_autoptr(json_object) object = json_object_new_object();
        ws_json_set_string(object, "name", bytes);
        g_autofree char *json = ws_json_format(object, FALSE);
        assert_printable(json);
        g_autoptr(json_object) parsed = ws_json_parse(json, strlen(json), NULL);
        g_auto(WsJsonReader) reader = ws_json_reader(parsed);
        g_autofree char *back = ws_json_read_string(&reader, "name");
        assert_string_equal(back, bytes);
    }
}

static void
a_block_keeps_its_lines(void **state)
{
    g_autofree char *text =
        ws_text_escape_block("a\r\n\tb\\\rc\033[2J\xe2\x80\xae\xe2\x80\xac", -1);
    assert_string_equal(text, "a\n\tb\\\\x0dc\\x1b[2J\\xe2\\x80\\xae\\xe2\\x80\\xac");
}

static void
a_derived_name_is_always_valid(void **state)
{
    g_autofree char *plain = ws_name_derive("_My App.v2!");
    assert_string_equal(plain, "my-app-v2");
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 500; round++) {
        g_autofree char *bytes = random_text(random);
        g_autofree char *name = ws_name_derive(bytes);
        assert_true(ws_name_check(name, NULL));
    }
    static const char *const bad[] = {"", "-a", "a.b", "a/b", "A", "a b", "a\n"};
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(ws_name_check(bad[i], NULL));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_are_safe_to_print_and_survive_json),
        cmocka_unit_test(a_block_keeps_its_lines),
        cmocka_unit_test(a_derived_name_is_always_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
