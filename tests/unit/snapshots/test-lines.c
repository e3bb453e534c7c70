#include "tests/unit/unit.h"

#include "snapshots/lines.h"

static void
assert_undone(const char *before, const char *after, const char *present, const char *expected)
{
    g_autofree char *text = NULL;
    assert_true(ws_lines_undo(before, after, present, &text, NULL));
    assert_string_equal(text != NULL ? text : "conflict", expected);
}

static void
a_diff_has_unified_hunks(void **state)
{
    static const char *const cases[][3] = {
        {"same\n", "same\n", ""},
        {"", "a\n", "@@ -0,0 +1 @@\n+a\n"},
        {"a\n", "", "@@ -1 +0,0 @@\n-a\n"},
        {"a\n", "a", "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"},
        {"1\n2\n3\n4\n5\n", "1\n2\n3\n4\n\xff\n", "@@ -2,4 +2,4 @@\n 2\n 3\n 4\n-5\n+\xff\n"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        assert_true(ws_lines_append_diff(out, cases[i][0], cases[i][1], NULL));
        assert_string_equal(out->str, cases[i][2]);
    }
}

static void
changes_to_other_lines_stay(void **state)
{
    assert_undone("a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "a\nb\nC\n");
    assert_undone("a\nb\nc\n", "b\nc\n", "b\nc\nd", "a\nb\nc\nd");
    assert_undone("a\n", "b\n", "a\n", "a\n");
    assert_undone("", "a\n", "a\n", "");
}

static void
an_insertion_is_taken_out_from_between_later_ones(void **state)
{
    assert_undone("a\n", "a\nb\n", "a\nb\nc\n", "a\nc\n");
    assert_undone("", "a\n", "a\nb", "b");
    assert_undone("a\n", "a\nb\n", "A\nA\nb\nc\n", "A\nA\nc\n");
    assert_undone("a\n", "a\nb\n", "b\n", "");
}

static void
changes_to_the_same_lines_conflict(void **state)
{
    assert_undone("a\n", "b\n", "c\n", "conflict");
    assert_undone("a\n", "a\nb\n", "a\nB\n", "conflict");
    assert_undone("", "a\nb\n", "a\nbetween\nb\n", "conflict");
    assert_undone("a\n", "a\nb", "a\nbc", "conflict");
}

/* Each line is unique, so there is only one right answer. */
static void
random_insertions_are_always_taken_out(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) before = g_string_new(NULL);
        g_autoptr(GString) after = g_string_new(NULL);
        g_autoptr(GString) present = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);
        /* The texts that have a line that is: kept, deleted later, inserted later, undone. */
        GString *const homes[][5] = {{before, after, present, expected},
                                     {before, after},
                                     {present, expected},
                                     {after, present}};
        gboolean follows_undone = FALSE;
        for (int line = 0; line < 12; line++) {
            int kind = g_rand_int_range(random, 0, follows_undone ? 3 : 4);
            follows_undone = kind == 3 || (follows_undone && kind == 2);
            for (GString *const *text = homes[kind]; *text != NULL; text++)
                g_string_append_printf(*text, "%d\n", line);
        }
        assert_undone(before->str, after->str, present->str, expected->str);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_diff_has_unified_hunks),
        cmocka_unit_test(changes_to_other_lines_stay),
        cmocka_unit_test(an_insertion_is_taken_out_from_between_later_ones),
        cmocka_unit_test(changes_to_the_same_lines_conflict),
        cmocka_unit_test(random_insertions_are_always_taken_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
