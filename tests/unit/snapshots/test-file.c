#include "tests/unit/snapshots/model.h"

#include "snapshots/file.h"

#define CHUNK_SIZE (256 * 1024) /* in which files are read */

static guint64
count(WsStore *store, const char *commit, const char *path, const char *text)
{
    g_autoptr(WsEntry) entry = look_up(store, commit, path);
    guint64 found = 0;
    assert_true(ws_file_count(store, entry, text, &found, NULL, NULL));
    return found;
}

static void
text_is_counted_wherever_a_chunk_ends(void **state)
{
    g_autoptr(Model) model = model_of("/link -> needle/needle", "/folder/", "/empty=");
    GString *text = g_string_new(NULL);
    for (gsize chunk = 1; chunk <= 7; chunk++) {
        while (text->len < chunk * CHUNK_SIZE - (chunk - 1))
            g_string_append_c(text, '.');
        g_string_append(text, "needle");
    }
    g_autofree char *content = g_string_free(text, FALSE);
    model_add_text(model, "/file", content);
    g_autofree char *commit = model_commit(model, *state);

    assert_int_equal(count(*state, commit, "/file", "needle"), 7);
    assert_int_equal(count(*state, commit, "/file", "d"), 7);
    assert_int_equal(count(*state, commit, "/file", content), 1);
    assert_int_equal(count(*state, commit, "/link", "needle"), 2);
    assert_int_equal(count(*state, commit, "/folder", "needle"), 0);
    assert_int_equal(count(*state, commit, "/empty", "needle"), 0);
}

static void
text_is_not_found_across_a_hole(void **state)
{
    g_autoptr(Model) model = model_new();
    model_add_sparse(model, "/vast", MIB * MIB);
    g_autofree char *commit = model_commit(model, *state);
    assert_int_equal(count(*state, commit, "/vast", "x"), 2 * WS_BLOCK_SIZE);
    assert_int_equal(count(*state, commit, "/vast", "xx"), 2 * (WS_BLOCK_SIZE - 1));
}

static void
only_a_small_file_without_nul_is_text(void **state)
{
    g_autoptr(Model) model = model_of("/file=\xff text", "/link -> target", "/folder/");
    g_autofree char *large = g_strnfill(WS_MAX_TEXT_SIZE + 1, 'x');
    model_add_text(model, "/large", large);
    model_add_text(model, "/largest", large + 1);
    model_add_sparse(model, "/binary", MIB);
    g_autofree char *commit = model_commit(model, *state);

    const char *const cases[][2] = {{"/file", "\xff text"}, {"/link", "target"},
                                    {"/folder", ""},        {"/largest", large + 1},
                                    {"/large", NULL},       {"/binary", NULL}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsEntry) entry = look_up(*state, commit, cases[i][0]);
        g_autofree char *text = NULL;
        assert_true(ws_file_load_text(*state, entry, &text, NULL));
        assert_int_equal(g_strcmp0(text, cases[i][1]), 0);
    }
}

static gboolean
is_same(WsStore *store, const char *commit, const char *a, const char *b)
{
    g_autoptr(WsEntry) left = look_up(store, commit, a);
    g_autoptr(WsEntry) right = look_up(store, commit, b);
    gboolean result = FALSE;
    assert_true(ws_file_compare(store, left, right, &result, NULL));
    return result;
}

static void
files_are_compared_whatever_their_owners(void **state)
{
    g_autoptr(Model) model = model_of("/short=x");
    g_autofree char *text = g_strnfill(CHUNK_SIZE + 1, 'x');
    model_add_text(model, "/file", text);
    model_add_text(model, "/twin", text)->uid = 1;
    text[CHUNK_SIZE] = 'y';
    model_add_text(model, "/other", text);
    model_add_sparse(model, "/vast", MIB * MIB);
    model_add_sparse(model, "/vast-twin", MIB * MIB)->entry->uid = 1;
    model_add_sparse(model, "/less-vast", MIB);
    g_autofree char *commit = model_commit(model, *state);

    assert_true(is_same(*state, commit, "/file", "/file"));
    assert_true(is_same(*state, commit, "/file", "/twin"));
    assert_true(is_same(*state, commit, "/vast", "/vast-twin"));
    assert_false(is_same(*state, commit, "/file", "/other"));
    assert_false(is_same(*state, commit, "/twin", "/other"));
    assert_false(is_same(*state, commit, "/file", "/short"));
    assert_false(is_same(*state, commit, "/vast", "/less-vast"));
}

static void
a_checksum_covers_the_holes(void **state)
{
    g_autoptr(Model) model = model_new();
    model_add_sparse(model, "/file", MIB);
    g_autofree char *commit = model_commit(model, *state);
    g_autofree char *block = g_strnfill(WS_BLOCK_SIZE, 'x');
    write_file("copy", block, -1);
    overwrite("copy", MIB - WS_BLOCK_SIZE, block, WS_BLOCK_SIZE);

    g_autoptr(WsEntry) file = look_up(*state, commit, "/file");
    g_autofree char *checksum = ws_file_checksum(*state, file, G_CHECKSUM_SHA256, NULL, NULL);
    assert_non_null(checksum);
    assert_memory_equal(checksum, run("sha256sum", "copy"), WS_CHECKSUM_SIZE - 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(text_is_counted_wherever_a_chunk_ends),
        store_test(text_is_not_found_across_a_hole),
        store_test(only_a_small_file_without_nul_is_text),
        store_test(files_are_compared_whatever_their_owners),
        store_test(a_checksum_covers_the_holes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
