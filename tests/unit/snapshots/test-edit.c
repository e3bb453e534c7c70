#include "tests/unit/snapshots/model.h"

static WsEdit *
carry(WsStore *store, const char *from, const char *to, const char *const *paths, GError **error)
{
    g_autoptr(WsTree) source = ws_tree_open(store, from, NULL);
    g_autoptr(WsTree) destination = ws_tree_open(store, to, NULL);
    g_autoptr(WsEdit) edit = ws_edit_new();
    for (; *paths != NULL; paths++) {
        if (!ws_edit_carry(edit, source, destination, *paths, error))
            return NULL;
    }
    return g_steal_pointer(&edit);
}

static void
assert_carried(WsStore *store, const char *from, const char *to, const char *const *paths,
               const char *const *expected_lines)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsEdit) edit = carry(store, from, to, paths, &error);
    assert_no_error(error);
    g_autofree char *result = commit_edit(store, to, edit);
    g_autofree char *expected = commit_lines(store, expected_lines);
    assert_same_disk(store, expected, result);
}

static void
a_path_becomes_what_the_source_has(void **state)
{
    g_autofree char *from = commit_of(*state, "/dir/", "/dir/new=1", "/file=new", "/other=new",
                                      "/swap/", "/swap/x=", "/z=added");
    g_autofree char *to =
        commit_of(*state, "/dir/", "/dir/old=1", "/file=old", "/gone=", "/other=old", "/swap=");
    assert_carried(*state, from, to, STRINGS("/dir", "/file", "/gone", "/never", "/swap", "/z"),
                   STRINGS("/dir/", "/dir/new=1", "/file=new", "/other=old", "/swap/",
                           "/swap/x=", "/z=added"));
}

static void
missing_folders_come_without_their_other_entries(void **state)
{
    g_autoptr(Model) model = model_of("/a/", "/a/b/", "/a/b/x=", "/a/b/y=", "/a/b/z=", "/a/w=");
    model_find(model, "/a/b")->entry->uid = 7;
    g_autofree char *from = model_commit(model, *state);
    g_autofree char *to = commit_of(*state, "/own=");
    g_autoptr(WsEdit) edit = carry(*state, from, to, STRINGS("/a/b/x", "/a/b/y"), NULL);
    g_autofree char *result = commit_edit(*state, to, edit);
    assert_diff(*state, from, result, "D /a/b/z\nD /a/w\nA /own\n");
}

static void
paths_may_overlap_in_any_order(void **state)
{
    const char *const *lines = STRINGS("/a/", "/a/b/", "/a/b/x=", "/a/b/y=");
    g_autofree char *from = commit_lines(*state, lines);
    g_autofree char *to = commit_of(*state, "/a/", "/a/old=");
    assert_carried(*state, from, to, STRINGS("/a", "/a/b/x"), lines);
    assert_carried(*state, from, to, STRINGS("/a/b/x", "/a"), lines);
    assert_carried(*state, from, to, STRINGS("/", "/a/b/x"), lines);
}

static void
spare_slashes_name_nothing(void **state)
{
    const char *const *lines = STRINGS("/a/", "/a/b/", "/a/b/x=new");
    g_autofree char *from = commit_lines(*state, lines);
    g_autofree char *to = commit_of(*state, "/a/", "/a/b/", "/a/b/x=old");
    assert_carried(*state, from, to, STRINGS("//a//b/"), lines);

    g_autoptr(GError) error = NULL;
    assert_null(carry(*state, from, to, STRINGS(""), &error));
    assert_error(error, WS_ERROR_INVALID, "not an absolute path");
}

static void
no_link_is_followed_on_either_side(void **state)
{
    g_autofree char *plain = commit_of(*state, "/a/", "/a/x=", "/real/", "/real/x=");
    g_autofree char *linked = commit_of(*state, "/a -> real", "/real/", "/real/x=");
    g_autoptr(GError) into = NULL;
    g_autoptr(GError) out_of = NULL;
    assert_null(carry(*state, plain, linked, STRINGS("/a/x"), &into));
    assert_null(carry(*state, linked, plain, STRINGS("/a/x"), &out_of));
    assert_error(into, WS_ERROR_CONFLICT, "\"a\" on the way");
    assert_error(out_of, WS_ERROR_CONFLICT, "\"a\" on the way");
    assert_carried(*state, linked, plain, STRINGS("/a"),
                   STRINGS("/a -> real", "/real/", "/real/x="));
}

static void
names_stay_linked_only_if_their_content_agrees(void **state)
{
    g_autofree char *from = commit_of(*state, "/a=new", "/b => /a", "/c => /a");
    g_autofree char *to = commit_of(*state, "/a=old", "/b => /a", "/c => /a");
    assert_carried(*state, from, to, STRINGS("/b"), STRINGS("/a=old", "/b=new", "/c => /a"));
    assert_carried(*state, from, to, STRINGS("/a", "/c"), STRINGS("/a=new", "/b=old", "/c => /a"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(a_path_becomes_what_the_source_has),
        store_test(missing_folders_come_without_their_other_entries),
        store_test(paths_may_overlap_in_any_order),
        store_test(spare_slashes_name_nothing),
        store_test(no_link_is_followed_on_either_side),
        store_test(names_stay_linked_only_if_their_content_agrees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
