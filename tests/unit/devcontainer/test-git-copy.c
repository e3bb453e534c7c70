#include "tests/unit/devcontainer/repositories.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "devcontainer/git-config.h"
#include "devcontainer/git-copy.h"

static void
keep_warning(const WsProgressEvent *event, gpointer warnings)
{
    g_string_append_printf(warnings, "%s\n", event->text);
}

/* Copies @path to "copy" as `up` would to a workspace, and gives the warnings. */
static char *
copy_within(const char *path, const char *fence)
{
    GString *warnings = g_string_new(NULL);
    g_autoptr(WsTarEdits) edits =
        ws_git_plan_copy(path, fence, &(WsProgress){keep_warning, warnings});
    sh("rm -rf copy copy.tar");
    g_autofree char *here = g_get_current_dir();
    ws_autofd int fd = open("copy.tar", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    g_autoptr(GError) error = NULL;
    gboolean is_copied = ws_tar_pack_edited(path, edits, fd, &error) &&
                         lseek(fd, 0, SEEK_SET) == 0 && ws_tar_unpack(fd, ".", "copy", &error);
    assert_int_equal(chdir(here), 0);
    assert_no_error(error);
    assert_true(is_copied);
    return g_string_free(warnings, FALSE);
}

static char *
copy(const char *path)
{
    return copy_within(path, NULL);
}

static void
a_config_loses_its_credentials_and_nothing_else(void **state)
{
    static const char *const cases[][2] = {
        {"[remote \"o\"]\n\turl = https://me:s@x@h.test/a@b\n",
         "[remote \"o\"]\n\turl = https://h.test/a@b\n"},
        {"[r]\r\nurl=HTTP://s@h.test\r\n# https://s@h.test/", "[r]\r\nurl=HTTP://h.test\r\n"
                                                              "# https://h.test/"},
        {"[r]\na=ssh://git:s@h.test/a\nb=git@h.test:a\n",
         "[r]\na=ssh://git@h.test/a\nb=git@h.test:a\n"},
        {"[url \"https://s@h.test/\"]\ninsteadOf=h:\n",
         "[url \"https://h.test/\"]\ninsteadOf=h:\n"},
        {"[http \"https://h.test/\"]\n\textraHeader = A: s\n\tx = 1\n",
         "[http \"https://h.test/\"]\n\tx = 1\n"},
        {"\xef\xbb\xbf[http] extraheader = \"A; \\\n s\" # s\nx\n", "\xef\xbb\xbf[http]\nx\n"},
        {"[http]\n  # extraheader = A: s\n; note\n", "[http]\n; note\n"},
        {"[Credential.h]\nhelper=!echo s\n[a \"]\\\"\"]\nb=c",
         "[Credential.h]\n[a \"]\\\"\"]\nb=c"},
        {"[a]\nsmtpPass=s\ntoken=s\nproxy=me:s@h\nproxy=h\n[b\n=\"\\", "[a]\nproxy=h\n[b\n=\"\\"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *clean = ws_git_config_scrub(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
    }
}

static void
no_repository_in_a_folder_takes_credentials_along(void **state)
{
    sh("new lib l; new app a; git -C app submodule -q add --name x/y ../lib lib; commit app b;"
       "new app/vendor/nested n; git -C app worktree add -q trees/w;"
       "url=https://me:secret@example.test/a; for each in app app/lib app/vendor/nested; do"
       "  git -C $each config remote.origin.url $url;"
       "  git -C $each config http.https://example.test/.extraheader 'Authorization: secret';"
       "  git -C $each update-ref -m \"pull $url\" refs/heads/pulled HEAD; done;"
       "cd app/.git; echo $url >FETCH_HEAD; echo $url >.git-credentials; git config include.path "
       "more;"
       "git config -f more a.token secret; git config -f worktrees/w/config.worktree a.b $url");
    g_autofree char *warnings = copy("app");
    assert_contains(warnings, "the credentials in .git/modules/x/y/config are left out");
    assert_no_secret_below("copy");
    assert_string_equal(sh("grep -c secret app/.git/config; rm -rf app lib; cd copy;"
                           "git config remote.origin.url; git -C lib log --format=%%s;"
                           "git -C trees/w branch --show-current"),
                        "2\nhttps://example.test/a\nl\nw\n");
}

#define STATE "git status --short --branch; git log --format=%%s; git stash list; git diff --cached"

static void
a_worktree_becomes_a_repository(void **state)
{
    sh("new lib l; new app a; git -C app submodule -q add ../lib lib; commit app b;"
       "git -C app gc -q; git -C app remote add origin https://secret@example.test/a;"
       "git -C app worktree add -q ../other; git -C app worktree add -q -b topic ../tree;"
       "git -C app update-ref refs/bisect/bad HEAD; echo secret >app/untracked;"
       "git -C tree submodule -q update --init; commit tree c; commit tree/lib m;"
       "cd tree; echo 1 >a; git stash -q; echo staged >b; git add b; echo 2 >c; touch new");
    g_autofree char *before = g_strdup(sh("cd tree;" STATE "; cd lib;" STATE));
    g_autofree char *warnings = copy("tree");
    assert_string_equal(warnings, "the credentials in .git/config are left out of the workspace\n");
    assert_no_secret_below("copy");
    assert_string_equal(sh("rm -rf app tree other lib; cd copy;" STATE "; cd lib;" STATE), before);
    assert_string_equal(sh("cd copy; git fsck --no-dangling; git for-each-ref refs/bisect;"
                           "git worktree list | wc -l; git reflog main | wc -l"),
                        "1\n2\n");
}

static void
a_worktree_of_a_bare_repository_is_not_bare(void **state)
{
    sh("new app a; git clone -q --bare app app.git; git -C app.git worktree add -q ../tree main");
    g_free(copy("tree"));
    assert_string_equal(sh("rm -rf app.git; git -C copy status --short --branch"), "## main\n");
}

static void
a_submodule_becomes_a_repository(void **state)
{
    sh("new lib l; new app secret; git -C app submodule -q add ../lib lib; echo 1 >app/lib/l");
    g_autofree char *warnings = copy("app/lib");
    assert_string_equal(warnings, "");
    assert_no_secret_below("copy");
    assert_string_equal(sh("rm -rf app; git -C copy status --short"), " M l\n");
}

static void
a_repository_beyond_the_fence_is_left_out(void **state)
{
    sh("new lib secret; new app secret; git -C app submodule -q add ../lib lib; rm app/lib/secret;"
       "git -C app worktree add -q --no-checkout ../tree");
    g_autofree char *here = g_get_current_dir();
    for (const char *const *path = (const char *[]){"tree", "app/lib", NULL}; *path != NULL;
         path++) {
        g_autofree char *fence = g_build_filename(here, *path, NULL);
        g_autofree char *warnings = copy_within(*path, fence);
        assert_contains(warnings, ".git leads to a repository outside");
        assert_string_equal(sh("diff -r %s copy", *path), "");
        g_free(copy_within(*path, here));
        assert_string_equal(sh("git -C copy log --format=%%s"), "secret\n");
    }
}

static void
a_planted_pointer_pulls_nothing_in(void **state)
{
    static const char *const plants[] = {
        "echo 'gitdir: ../app/.git' >.git",
        "cp ../tree/.git .",
        "echo 'gitdir: ../app/.git/modules/lib' >.git",
        "ln -s ../tree/.git .",
        "ln -s ../app/.git .",
        "mkdir sub; cp ../tree/.git sub",
        "mkdir .git; echo ../../app/.git >.git/commondir",
        ("mkdir ../forged; echo \"$PWD/.git\" >../forged/gitdir;"
         "echo ../app/.git >../forged/commondir; echo 'gitdir: ../forged' >.git"),
    };
    sh("new lib secret; new app secret; git -C app submodule -q add ../lib lib;"
       "git -C app worktree add -q ../tree");
    for (gsize i = 0; i < G_N_ELEMENTS(plants); i++) {
        sh("rm -rf planted; mkdir planted; cd planted; %s", plants[i]);
        g_autofree char *warnings = copy("planted");
        assert_contains(warnings, ".git leads to no repository that names this folder");
        assert_string_equal(sh("diff -r --no-dereference planted copy"), "");
    }
}

static void
borrowed_objects_are_not_followed(void **state)
{
    sh("new app a; git clone -q --shared app shared; git -C shared worktree add -q ../tree");
    g_autofree char *warnings = copy("tree");
    assert_contains(warnings, ".git borrows objects");
    assert_string_equal(sh("find copy/.git/objects -type f ! -name alternates"), "");
    sh("git -C shared repack -qa");
    g_free(copy("tree"));
    assert_string_equal(sh("rm -rf app shared; git -C copy log --format=%%s"), "a\n");
}

static void
a_config_that_cannot_be_searched_is_left_out(void **state)
{
    sh("new app a; head -c %d /dev/zero >>app/.git/config", WS_GIT_CONFIG_MAX_BYTES);
    g_autofree char *warnings = copy("app");
    assert_contains(warnings, ".git/config is left out");
    assert_false(g_file_test("copy/.git/config", G_FILE_TEST_EXISTS));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_config_loses_its_credentials_and_nothing_else),
        scratch_test(no_repository_in_a_folder_takes_credentials_along),
        scratch_test(a_worktree_becomes_a_repository),
        scratch_test(a_worktree_of_a_bare_repository_is_not_bare),
        scratch_test(a_submodule_becomes_a_repository),
        scratch_test(a_repository_beyond_the_fence_is_left_out),
        scratch_test(a_planted_pointer_pulls_nothing_in),
        scratch_test(borrowed_objects_are_not_followed),
        scratch_test(a_config_that_cannot_be_searched_is_left_out),
    };
    return cmocka_run_group_tests(tests, start_git, stop_git);
}
