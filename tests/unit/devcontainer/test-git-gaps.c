#include "tests/unit/devcontainer/repositories.h"

#define POINTER "version https://git-lfs.example.test/spec/v1\noid sha256:00\nsize 1\n"

/* @part is NULL if there must be no warning. */
static void
assert_warns(const char *spec, const char *part)
{
    g_autoptr(GString) warnings = g_string_new(NULL);
    ws_source_free(fetch(spec, NULL, warnings));
    if (part == NULL)
        assert_string_equal(warnings->str, "");
    else
        assert_contains(warnings->str, part);
}

static void
submodules_are_named_until_they_are_filled(void **state)
{
    g_autoptr(git_repository) repository = make_repository("app.git", TRUE);
    commit_entry(repository, "main", "lib", NULL);
    assert_warns("app.git", "these submodules are empty: lib; ");

    g_autoptr(WsSource) clone = fetch("app.git", NULL, NULL);
    g_autofree char *file = g_build_filename(clone->folder, "lib/a", NULL);
    assert_warns(clone->folder, "these submodules are empty: lib; ");
    put_file(file, "");
    assert_warns(clone->folder, NULL);
}

static void
lfs_pointers_are_named(void **state)
{
    g_autoptr(git_repository) repository = make_repository("app.git", TRUE);
    for (const char *name = "abcdefg"; *name != '\0'; name++)
        commit_entry(repository, "main", (char[]){*name, '\0'}, POINTER);
    assert_warns("app.git", NULL);
    commit_entry(repository, "main", ".gitattributes", "? filter=lfs -text\n");
    commit_entry(repository, "main", "b", "the real content");
    assert_warns("app.git", "these LFS files are only pointers: a, c, d, e, f and 1 more; ");
}

static void
a_linked_repository_is_not_followed(void **state)
{
    g_autoptr(git_repository) repository = make_repository("app", FALSE);
    commit_entry(repository, "main", "a", "one");
    git_worktree *worktree = NULL;
    assert_int_equal(git_worktree_add(&worktree, repository, "other", "other", NULL), 0);
    git_worktree_free(worktree);
    assert_warns("app", NULL);
    assert_warns("other", NULL);
    put_link("linked/.git", "../app/.git");
    assert_warns("linked", ".git leads to no repository that names this folder");
}

static void
borrowed_objects_and_an_unreadable_index_are_warned_of(void **state)
{
    put_file("shared/.git/objects/info/alternates", "/srv/objects\n");
    assert_warns("shared", "borrows objects");
    put_file("odd/.git/index", "not an index");
    assert_warns("odd", "index cannot be read");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(submodules_are_named_until_they_are_filled),
        scratch_test(lfs_pointers_are_named),
        scratch_test(a_linked_repository_is_not_followed),
        scratch_test(borrowed_objects_and_an_unreadable_index_are_warned_of),
    };
    return cmocka_run_group_tests(tests, start_git, stop_git);
}
