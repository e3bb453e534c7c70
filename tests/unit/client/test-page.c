#include "tests/unit/unit.h"

#include "client/mcp/lines.h"
#include "client/mcp/page.h"
#include "client/mcp/shelf.h"

static void
assert_page(const char *bytes, gsize room, WsPageFlags flags, const char *expected, gsize taken)
{
    g_autoptr(GString) page = g_string_new(NULL);
    assert_int_equal(ws_page_add_start(page, bytes, strlen(bytes), room, flags), taken);
    assert_string_equal(page->str, expected);
}

static void
a_cut_falls_after_a_line_or_a_character(void **state)
{
    assert_page("one\ntwo\nthree", 10, WS_PAGE_PLAIN, "one\ntwo\n", 8);
    assert_page("a\nbcdefghijklm", 10, WS_PAGE_PLAIN, "a\nbcdefghi", 10);
    assert_page("€€€€", 10, WS_PAGE_PLAIN, "€€€", 9);
    assert_page("\xff\xff\xff", 10, WS_PAGE_PLAIN, "\\xff\\xff", 2);
}

static void
half_a_character_waits_for_its_rest(void **state)
{
    assert_page("a\xe2\x82", 99, WS_PAGE_GOES_ON, "a", 1);
    assert_page("a\r", 99, WS_PAGE_GOES_ON, "a", 1);
    assert_page("a\xe2\x82", 99, WS_PAGE_PLAIN, "a\\xe2\\x82", 3);
}

static void
only_a_command_loses_its_colours(void **state)
{
    assert_page("\033[1;31ma\033(B\033]0;title\ab\rc", 99, WS_PAGE_OF_COMMAND, "ab\nc", 24);
    assert_page("\033]a\nb\a", 99, WS_PAGE_OF_COMMAND, "\\x1b]a\nb\\x07", 6);
    assert_page("\033[1ma\rb\r\n", 99, WS_PAGE_PLAIN, "\\x1b[1ma\\x0db\n", 9);
}

static GString *
make_noise(GRand *random)
{
    static const char *const parts[] = {"a",    "word ",   "\n",   "\r\n", "\r",   "€", "😀",
                                        "\xe2", "\033[0m", "\033", "\x82", "\xf0", ""};
    GString *noise = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 0, 400); count > 0; count--) {
        const char *part = parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))];
        g_string_append_len(noise, part, MAX((gssize)strlen(part), 1));
    }
    return noise;
}

static void
pages_of_any_bytes_fit_and_add_up(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) noise = make_noise(random);
        WsPageFlags flags = round % 2 ? WS_PAGE_OF_COMMAND : WS_PAGE_PLAIN;
        gsize room = g_rand_int_range(random, 4, 200);
        g_autoptr(GString) whole = g_string_new(NULL);
        g_autoptr(GString) joined = g_string_new(NULL);
        ws_page_add_start(whole, noise->str, noise->len, G_MAXSIZE, flags);
        for (gsize at = 0; at < noise->len;) {
            gsize start = joined->len;
            at += ws_page_add_start(joined, noise->str + at, noise->len - at, room, flags);
            assert_true(joined->len - start <= room);
            assert_true(g_utf8_validate_len(joined->str + start, joined->len - start, NULL));
        }
        assert_string_equal(joined->str, whole->str);
        assert_null(strpbrk(whole->str, "\033\r"));

        gsize end = ws_page_find_end(noise->str, noise->len, room, flags);
        g_autoptr(GString) tail = g_string_new(NULL);
        assert_int_equal(
            end + ws_page_add_start(tail, noise->str + end, noise->len - end, room, flags),
            noise->len);
        assert_true(g_str_has_suffix(whole->str, tail->str));
    }
}

static GString *
make_filler(gsize size)
{
    g_autofree char *filler = g_strnfill(size, 'x');
    return g_string_new(filler);
}

static void
the_shelf_keeps_a_bounded_number_of_bounded_texts(void **state)
{
    g_autoptr(WsShelf) shelf = ws_shelf_new(4096);
    g_autoptr(GString) huge = make_filler(WS_SHELF_MAX_TEXT + 5);
    g_autofree char *first = ws_shelf_first_page(shelf, huge);
    assert_contains(first, "call more with cursor \"1:3072\"");
    g_autofree char *last = ws_shelf_page_at(shelf, "1:4194302", NULL);
    assert_true(g_str_has_prefix(last, "xx\n[Cut: the last 5 bytes were not kept."));

    g_autoptr(GString) fitting = make_filler(4096);
    g_autofree char *uncut = ws_shelf_first_page(shelf, fitting);
    assert_string_equal(uncut, fitting->str);
    g_string_append_c(fitting, 'x');
    for (int i = 0; i < WS_SHELF_PLACES; i++)
        g_free(ws_shelf_first_page(shelf, fitting));
    g_autoptr(GError) error = NULL;
    assert_null(ws_shelf_page_at(shelf, "1:3072", &error));
    assert_error(error, WS_ERROR_NOT_FOUND, "repeat the call");
    static const char *const bad[] = {"", "2", "2:", "2:-1", "2:4097", "0:0", "99:0"};
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_null(ws_shelf_page_at(shelf, bad[i], NULL));
}

static void
note_line(const GString *line, gboolean is_cut, gpointer seen)
{
    g_string_append_printf(seen, "%c%c %zu%s,", line->str[0], line->str[line->len - 1], line->len,
                           is_cut ? " cut" : "");
}

static void
a_long_line_keeps_only_its_ends(void **state)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    g_autoptr(GString) filler = make_filler(700);
    WsLines lines = {1000, note_line, .data = seen};
    ws_lines_feed(&lines, "ab\n\r\n<", 6);
    for (int i = 0; i < 5; i++)
        ws_lines_feed(&lines, filler->str, filler->len);
    ws_lines_feed(&lines, ">\ncd", 4);
    ws_lines_end(&lines);
    assert_string_equal(seen->str, "ab 2,<> 512 cut,cd 2,");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_falls_after_a_line_or_a_character),
        cmocka_unit_test(half_a_character_waits_for_its_rest),
        cmocka_unit_test(only_a_command_loses_its_colours),
        cmocka_unit_test(pages_of_any_bytes_fit_and_add_up),
        cmocka_unit_test(the_shelf_keeps_a_bounded_number_of_bounded_texts),
        cmocka_unit_test(a_long_line_keeps_only_its_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
