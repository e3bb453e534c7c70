#include "tests/unit/snapshots/model.h"

#include <glib/gstdio.h>
#include <unistd.h>

#include "snapshots/patch.h"

static char *
format(WsStore *store, Model *old, Model *new)
{
    g_autofree char *from = model_commit(old, store);
    g_autofree char *to = model_commit(new, store);
    g_autoptr(GPtrArray) changes = ws_diff(store, from, to, NULL, NULL, NULL);
    GString *patch = g_string_new(NULL);
    for (guint i = 0; i < changes->len; i++) {
        g_autofree char *part = ws_patch_format(store, changes->pdata[i], NULL);
        assert_non_null(part);
        g_string_append(patch, part);
    }
    return g_string_free(patch, FALSE);
}

/* Only folders, links and files that are stored whole. */
static void
lay_out(const Model *model, const char *folder)
{
    run("rm", "-rf", folder);
    for (guint i = 0; i < model->items->len; i++) {
        const Item *item = model->items->pdata[i];
        g_autofree char *path = g_strconcat(folder, item->path, NULL);
        if (S_ISDIR(item->entry->mode)) {
            assert_int_equal(g_mkdir(path, 0755), 0);
        } else if (S_ISLNK(item->entry->mode)) {
            assert_int_equal(symlink(item->entry->link_target, path), 0);
        } else if (S_ISREG(item->entry->mode)) {
            write_file(path, g_bytes_get_data(item->stored, NULL), (gssize)item->entry->size);
            assert_int_equal(g_chmod(path, item->entry->mode & 0777), 0);
        }
    }
}

static void
assert_laid_out(const Model *model, const char *folder)
{
    lay_out(model, "expected");
    assert_string_equal(run("diff", "-r", "--no-dereference", "expected", folder), "");
    for (guint i = 0; i < model->items->len; i++) {
        const Item *item = model->items->pdata[i];
        g_autofree char *path = g_strconcat(folder, item->path, NULL);
        GStatBuf status;
        if (g_lstat(path, &status) == 0)
            assert_int_equal(status.st_mode & S_IXUSR, item->entry->mode & S_IXUSR);
    }
}

static void
assert_applies(WsStore *store, Model *old, Model *new)
{
    g_autofree char *patch = format(store, old, new);
    write_file("patch", patch, -1);
    lay_out(old, "work");
    run("git", "-C", "work", "--git-dir=none", "apply", "--whitespace=nowarn", "../patch");
    assert_laid_out(new, "work");
    lay_out(old, "work");
    run("patch", "-d", "work", "-p1", "--batch", "--binary", "-i", "../patch");
    assert_laid_out(new, "work");
}

static void
assert_applies_both_ways(WsStore *store, Model *one, Model *other)
{
    assert_applies(store, one, other);
    assert_applies(store, other, one);
}

static void
changes_to_text_apply(void **state)
{
    g_autoptr(Model) old =
        model_of("/bare=a\nb", "/crlf=a\r\nb\r\n", "/emptied=a\n", "/ends=a", "/latin=\xe9\n",
                 "/long=1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n", "/tricky=-- a/x\n# y\n");
    g_autoptr(Model) new = model_of("/bare=A\nb", "/crlf=a\r\nB\r\n", "/emptied=", "/ends=a\n",
                                    "/latin=\xe8\n", "/long=0\n2\n3\n4\n5\n6\n7\n8\n9\n11\n",
                                    "/new/", "/new/file=text", "/tricky=++ b/x\n\\ z\n");
    assert_applies_both_ways(*state, old, new);
}

static void
empty_files_come_and_go(void **state)
{
    g_autoptr(Model) old = model_of("/a=", "/same=");
    g_autoptr(Model) new = model_of("/b=", "/c/", "/c/d=", "/same=");
    assert_applies_both_ways(*state, old, new);
}

static void
links_apply(void **state)
{
    g_autoptr(Model) old = model_of("/changed -> one", "/swapped=text\n");
    g_autoptr(Model) new = model_of("/added -> target", "/changed -> two", "/swapped -> target");
    assert_applies_both_ways(*state, old, new);
}

static void
any_name_applies(void **state)
{
    g_autoptr(Model) none = model_of("/same=");
    g_autoptr(Model) old = model_of("/same=");
    g_autoptr(Model) new = model_of("/same=");
    for (const char *const *path = STRINGS("/a b", "/ends ", "/tab\t", "/new\nline", "/\"quote",
                                           "/back\\slash", "/\xc3\xa9", "/\xff\x1b", "/-dash");
         *path != NULL; path++) {
        model_add_text(old, *path, "old\n");
        model_add_text(new, *path, "new\n");
    }
    assert_applies(*state, old, new);
    assert_applies_both_ways(*state, none, new);
}

static void
modes_apply_and_notes_are_skipped(void **state)
{
    g_autoptr(Model) old = model_of("/both=1\n", "/mode only=1\n", "/owner=", "/time=", "/z=1\n");
    g_autoptr(Model) new = model_of("/both=2\n", "/mode only=1\n", "/owner=", "/time=", "/z=2\n");
    model_find(new, "/both")->entry->mode |= 0111;
    model_find(new, "/mode only")->entry->mode |= 0111;
    model_find(new, "/owner")->entry->uid = 1;
    model_find(new, "/time")->entry->mtime_s = 1;
    model_add(new, "/pipe", S_IFIFO | 0600);
    assert_applies_both_ways(*state, old, new);
}

static void
what_git_cannot_say_is_in_notes(void **state)
{
    g_autoptr(Model) old = model_of("/file=", "/time=");
    g_autoptr(Model) new = model_of("/dir\n/", "/file=", "/time=");
    model_find(new, "/file")->entry->uid = 1;
    ws_entry_set_xattr(model_find(new, "/file")->entry, "user.\n", "\n", 1);
    model_find(new, "/time")->entry->mtime_s = 1;
    model_add(new, "/tty", S_IFCHR | 0600)->entry->device_major = 5;
    g_autofree char *patch = format(*state, old, new);
    assert_string_equal(patch, "# \"/dir\\012\": nothing -> folder, mode 0755, owner 0:0\n"
                               "# /file: file, mode 0644, owner 0:0 -> "
                               "file, mode 0644, owner 1:0, \"user.\\012\"=0sCg==\n"
                               "# /time: only its time changed\n"
                               "# /tty: nothing -> device, mode 0600, owner 0:0, number 5:0\n");
}

static void
a_binary_file_is_only_named(void **state)
{
    g_autoptr(Model) old = model_of("/changed=text");
    g_autoptr(Model) new = model_new();
    model_add_sparse(new, "/added", MIB * MIB);
    model_add_sparse(new, "/changed", MIB);
    g_autofree char *patch = format(*state, old, new);
    assert_string_equal(patch, "diff --git a/added b/added\n"
                               "new file mode 100644\n"
                               "Binary files /dev/null and b/added differ\n"
                               "diff --git a/changed b/changed\n"
                               "Binary files a/changed and b/changed differ\n");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(changes_to_text_apply),
        store_test(empty_files_come_and_go),
        store_test(links_apply),
        store_test(any_name_applies),
        store_test(modes_apply_and_notes_are_skipped),
        store_test(what_git_cannot_say_is_in_notes),
        store_test(a_binary_file_is_only_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
