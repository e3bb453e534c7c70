#include "tests/unit/snapshots/model.h"

#include <glib/gstdio.h>
#include <linux/fs.h>

#include "snapshots/diff.h"

static void
remove_object(const char *checksum, const char *type)
{
    g_autofree char *path = object_path(checksum, type);
    assert_int_equal(g_unlink(path), 0);
}

/* Commits that users have must stay readable, so this checksum may never change. */
static void
the_format_is_fixed(void **state)
{
    g_autoptr(Model) model = model_new();
    model_add_folder(model, "/meta")->flags = FS_DIRSYNC_FL;
    WsEntry *file = model_add_text(model, "/meta/\xff", "text");
    file->uid = 1;
    file->gid = 2;
    file->mtime_s = -3;
    file->mtime_ns = 4;
    ws_entry_set_xattr(file, "system.posix_acl_access", SAMPLE_ACL, sizeof SAMPLE_ACL - 1);
    model_add_hard_link(model, "/\xef\xbf\xbd", "/meta/\xff");
    model_add_symlink(model, "/link", "\xfe");
    model_add(model, "/device", S_IFCHR)->entry->device_major = 5;

    /* The largest hole that is stored, and the smallest that is not. */
    Item *whole = model_add(model, "/whole", S_IFREG);
    whole->entry->size = 256 * 1024;
    ws_entry_add_hole(whole->entry, 0, whole->entry->size);
    model_fill(whole, NULL);
    WsEntry *packed = model_add(model, "/packed", S_IFREG)->entry;
    packed->size = 256 * 1024 + 1;
    ws_entry_add_hole(packed, 0, packed->size);

    g_autofree char *commit = model_commit(model, *state);
    g_autoptr(WsEntry) top = look_up(*state, commit, "/");
    assert_string_equal(top->object,
                        "aa8e3fb88839628e83ec71f5294dae0e1605ae889d06674037c9dbad6c1b597f");
}

static void
a_later_format_is_refused(void **state)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Model) model = model_new();
    g_free(model_commit(model, *state));
    g_autofree char *later =
        g_strndup(run("ostree", "--repo=repo", "commit", "--branch=later", "--tree=ref=model",
                      "--add-metadata-string=workspaced.format=2"),
                  64);
    assert_null(ws_tree_open(*state, later, &error));
    assert_error(error, WS_ERROR_UNSUPPORTED, "has format 2");
}

static void
a_tree_follows_no_link(void **state)
{
    g_autoptr(Model) model = model_new();
    model_add_folder(model, "/a");
    model_add_text(model, "/a/file", "text");
    model_add_symlink(model, "/link", "a");
    g_autofree char *commit = model_commit(model, *state);
    assert_text(*state, commit, "//a/file", "text");
    assert_names(*state, commit, "/", "a link ");

    g_autoptr(WsTree) tree = ws_tree_open(*state, commit, NULL);
    for (const char *const *path = STRINGS("/link/file", "/a/../a", "/a/file/x", "/meta"); *path;
         path++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_tree_lookup(tree, *path, &error));
        assert_error(error, WS_ERROR_NOT_FOUND, *path);
    }
    g_autoptr(GError) not_file = NULL;
    g_autoptr(GError) not_folder = NULL;
    assert_null(ws_tree_read(tree, "/link", &not_file));
    assert_null(ws_tree_list(tree, "/link", &not_folder));
    assert_error(not_file, WS_ERROR_INVALID, "not a regular file");
    assert_error(not_folder, WS_ERROR_INVALID, "not a folder");
}

static void
a_missing_object_is_corruption(void **state)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Model) model = model_new();
    model_add_text(model, "/file", "text");
    g_autofree char *commit = model_commit(model, *state);
    g_autoptr(WsEntry) file = look_up(*state, commit, "/file");
    remove_object(file->object, "filez");

    assert_false(ws_disk_build(*state, commit, NULL, SMALL_DISK, "disk", NULL, NULL, &error));
    assert_error(error, WS_ERROR_CORRUPT, "/file: ");
}

static char *
commit_attributes(WsStore *store, guint32 step)
{
    g_autoptr(Model) model = model_new();
    model_add_text(model, "/content", step ? "new" : "old");
    model_add(model, "/device", S_IFCHR)->entry->device_minor = step;
    model_add_text(model, "/flags", "")->flags = step * FS_APPEND_FL;
    model_add_folder(model, "/folder-mode")->mode += step;
    model_add_folder(model, "/folder-time")->mtime_s = step;
    model_add_text(model, "/owner", "")->gid = step;
    model_add_text(model, "/same", "same");
    model_add_symlink(model, "/target", step ? "\xfe" : "\xff");
    model_add_text(model, "/time", "")->mtime_ns = step;
    model_add(model, "/type", step ? S_IFSOCK : S_IFIFO);
    ws_entry_set_xattr(model_add_text(model, "/xattr", ""), "user.a", "x", step);
    model_add_text(model, "/y", "twin");
    if (step)
        model_add_hard_link(model, "/z", "/y");
    else
        model_add_text(model, "/z", "twin");
    return model_commit(model, store);
}

static void
diff_shows_all_that_is_restored(void **state)
{
    g_autofree char *before = commit_attributes(*state, 0);
    g_autofree char *after = commit_attributes(*state, 1);
    assert_diff(*state, before, after,
                "M /content\nM /device\nM /flags\nM /folder-mode/\nM /owner\nM /target\nM /time\n"
                "M /type\nM /xattr\nM /y\nM /z\n");
}

static void
diff_lists_whole_folders_in_order(void **state)
{
    g_autoptr(Model) old = model_new();
    model_add_folder(old, "/a");
    model_add_text(old, "/a/x", "");
    g_autoptr(Model) new = model_new();
    model_add_text(new, "/a", "");
    model_add_folder(new, "/a.b");
    model_add(new, "/a.b/fifo", S_IFIFO);

    g_autofree char *before = model_commit(old, *state);
    g_autofree char *after = model_commit(new, *state);
    assert_diff(*state, before, after, "D /a/\nA /a\nA /a.b/\nA /a.b/fifo\nD /a/x\n");
}

static void
diff_does_not_open_an_unchanged_folder(void **state)
{
    g_autoptr(Model) model = model_new();
    model_add_folder(model, "/same");
    model_add_text(model, "/same/file", "");
    g_autofree char *before = model_commit(model, *state);
    model_add_text(model, "/new", "");
    g_autofree char *after = model_commit(model, *state);

    g_autoptr(WsEntry) same = look_up(*state, after, "/same");
    remove_object(same->object, "dirtree");
    assert_diff(*state, before, after, "A /new\n");
}

static void
diff_looks_only_within_the_given_paths(void **state)
{
    g_autofree char *before = commit_of(*state, "/a/", "/a/x=1", "/a/y=1", "/ab=1", "/swap=1");
    g_autofree char *after =
        commit_of(*state, "/a/", "/a/x=2", "/a/y=2", "/ab=2", "/swap/", "/swap/x=", "/swap/y=");
    const struct {
        const char *const *within;
        const char *expected;
    } cases[] = {
        {STRINGS("/a"), "M /a/x\nM /a/y\n"},
        {STRINGS("/a/x", "/a"), "M /a/x\nM /a/y\n"},
        {STRINGS("/a", "/a/x"), "M /a/x\nM /a/y\n"},
        {STRINGS("/ab", "/a/y"), "M /a/y\nM /ab\n"},
        {STRINGS("/swap/x"), "A /swap/x\n"},
        {STRINGS("/missing", "/ab/below"), ""},
        {STRINGS("/"), "M /a/x\nM /a/y\nM /ab\nD /swap\nA /swap/\nA /swap/x\nA /swap/y\n"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) changes = ws_diff(*state, before, after, cases[i].within, NULL, NULL);
        assert_non_null(changes);
        assert_changes(changes, cases[i].expected);
    }

    g_autoptr(WsEntry) outside = look_up(*state, after, "/a");
    remove_object(outside->object, "dirtree");
    g_autoptr(GPtrArray) changes = ws_diff(*state, before, after, STRINGS("/ab"), NULL, NULL);
    assert_non_null(changes);
    assert_changes(changes, "M /ab\n");
}

static void
no_difference_means_not_even_a_folders_time(void **state)
{
    g_autoptr(Model) model = model_of("/a/");
    for (const char *const *path = STRINGS("/a", ""); *path != NULL; path++) {
        g_autofree char *before = model_commit(model, *state);
        model_find(model, *path)->entry->mtime_ns++;
        g_autofree char *after = model_commit(model, *state);
        assert_diff(*state, before, after, "");

        gboolean is_none = TRUE;
        assert_true(ws_diff_is_none(*state, before, after, &is_none, NULL));
        assert_false(is_none);
        g_autofree char *rebuilt = commit_edit(*state, after, NULL);
        assert_true(ws_diff_is_none(*state, after, rebuilt, &is_none, NULL));
        assert_true(is_none);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(the_format_is_fixed),
        store_test(a_later_format_is_refused),
        store_test(a_tree_follows_no_link),
        store_test(a_missing_object_is_corruption),
        store_test(diff_shows_all_that_is_restored),
        store_test(diff_lists_whole_folders_in_order),
        store_test(diff_does_not_open_an_unchanged_folder),
        store_test(diff_looks_only_within_the_given_paths),
        store_test(no_difference_means_not_even_a_folders_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
