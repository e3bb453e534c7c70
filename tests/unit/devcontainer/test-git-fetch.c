#include "tests/unit/devcontainer/repositories.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <unistd.h>

#include "devcontainer/git-fetch.h"

#define REFS "git -C host for-each-ref --format='%%(refname:lstrip=2) %%(subject)' refs/remotes"

/* The repository "guest" stands for a workspace's, and started as a copy of "host". */
static int
enter(void **state)
{
    int result = enter_scratch(state);
    sh("new host a; git -C host gc -q; cp -a host guest; mkdir host/tmp");
    return result;
}

#define fetch_test(test) cmocka_unit_test_setup_teardown(test, enter, leave_scratch)

static void
keep_warning(const WsProgressEvent *event, gpointer warnings)
{
    if (warnings != NULL)
        g_string_append_printf(warnings, "%s\n", event->text);
}

static void
pack_guest(void)
{
    sh("cd guest/.git; ls ../../host/.git/objects/pack | sed s,^,objects/pack/, >../../known;"
       "{ ls HEAD packed-refs shallow || :; find refs/heads objects/?? objects/pack -type f || :; "
       "} |"
       "grep -vxFf ../../known | grep -v '[.]rev$' | tar -cf ../../guest.tar --verbatim-files-from "
       "-T-");
}

/* Gives the number of refs, or -1. */
static int
fetch_tar(const char *branch, GString *warnings, GError **error)
{
    g_autoptr(GInputStream) tar = g_unix_input_stream_new(open("guest.tar", O_RDONLY), TRUE);
    assert_int_equal(chdir("host"), 0);
    g_autoptr(WsGitTarget) target = ws_git_target_find(error);
    assert_non_null(target);
    g_autoptr(GPtrArray) refs =
        ws_git_fetch(target, tar, "ws", branch, &(WsProgress){keep_warning, warnings}, error);
    assert_no_clone_is_left();
    assert_int_equal(chdir(".."), 0);
    return refs == NULL ? -1 : (int)refs->len;
}

static int
fetch_guest(const char *branch, GString *warnings)
{
    g_autoptr(GError) error = NULL;
    pack_guest();
    int count = fetch_tar(branch, warnings, &error);
    assert_no_error(error);
    return count;
}

static void
assert_refused(const char *branch, WsErrorCode code, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_int_equal(fetch_tar(branch, NULL, &error), -1);
    assert_error(error, (int)code, part);
    assert_string_equal(sh(REFS), "");
}

#define OTHER_FILES                                                                                \
    "find host -type f | grep -v '/objects/\\|/refs/remotes/' | sort | xargs sha1sum"

static void
only_objects_and_refs_of_its_own_are_written(void **state)
{
    sh("commit guest b; git -C guest tag v1; git -C guest gc -q; commit guest c;"
       "git -C guest checkout -qb fix/x; commit guest d; git -C host config fetch.prune true;"
       "hook=host/.git/hooks/reference-transaction; mkdir -p host/.git/hooks;"
       "echo 'touch ran' >$hook; chmod +x $hook");
    g_autofree char *before = g_strdup(sh(OTHER_FILES));
    assert_int_equal(fetch_guest("fix/x", NULL), 1);
    assert_string_equal(sh(REFS), "workspace/ws/fix/x d\n");

    sh("git -C guest commit -q --amend -m amended; git -C guest checkout -q --detach;"
       "commit guest e");
    assert_int_equal(fetch_guest(NULL, NULL), 3);
    assert_int_equal(fetch_guest("main", NULL), 1);
    assert_string_equal(sh("git -C host fsck --no-dangling;" REFS),
                        "workspace/ws/HEAD e\nworkspace/ws/fix/x amended\nworkspace/ws/main c\n");
    assert_string_equal(sh(OTHER_FILES), before);
}

static void
a_branch_that_is_not_sound_is_skipped(void **state)
{
    sh("cd guest; id=$(git rev-parse HEAD); git rev-parse HEAD:a >.git/refs/heads/blob;"
       "echo $id | tr 0-9a-f 1 >.git/refs/heads/missing; echo 'ref: ../x' >.git/refs/heads/link;"
       "for name in ../../../heads/main 'a b' 'c\\302\\233' 'd\\033' 'e*' HEAD/f; do"
       "  printf \"$id refs/heads/$name\\n\" >>.git/packed-refs; done");
    g_autoptr(GString) warnings = g_string_new(NULL);
    assert_int_equal(fetch_guest(NULL, warnings), 2);
    assert_string_equal(sh(REFS), "workspace/ws/HEAD a\nworkspace/ws/main a\n");
    assert_contains(warnings->str, "../../../heads/main is skipped: its name");
    assert_contains(warnings->str, "blob is skipped: it names no commit");
    assert_contains(warnings->str, "missing is skipped: it names no commit");
    assert_contains(warnings->str, "link is skipped: it holds no id");
}

static void
a_tree_that_would_write_into_the_repository_is_refused(void **state)
{
    sh("cd guest; tree=$(printf '040000 tree %%s\\t.git\\n' $(git rev-parse HEAD:) | git mktree);"
       "git update-ref refs/heads/main $(git commit-tree -p HEAD -m bad $tree)");
    pack_guest();
    assert_refused(NULL, WS_ERROR_FAILED, "hasDotgit");
}

static void
an_object_that_is_not_what_its_name_says_is_refused(void **state)
{
    sh("commit guest b; cd guest; path() { echo .git/objects/$1 | sed 's,objects/..,&/,'; };"
       "cp -f $(path $(echo forged | git hash-object -w --stdin)) $(path $(git rev-parse HEAD:b))");
    pack_guest();
    assert_refused(NULL, WS_ERROR_FAILED, "git failed");
}

static void
a_tar_file_with_anything_else_is_refused(void **state)
{
    static const char *const members[] = {
        "config",
        "--transform s,config,objects/info/alternates, config",
        "-P --transform s,config,objects/../../x, config",
        "--transform s,link,shallow, link",
    };
    sh("ln -s config guest/.git/link");
    for (gsize i = 0; i < G_N_ELEMENTS(members); i++) {
        sh("tar -C guest/.git -cf guest.tar %s", members[i]);
        assert_refused(NULL, WS_ERROR_CORRUPT, "neither an object nor a ref");
    }
}

static void
sizes_are_capped(void **state)
{
    sh("truncate -s %dG shallow; tar -c shallow | head -c 10240 >guest.tar",
       WS_GIT_FETCH_MAX_GIB + 1);
    assert_refused(NULL, WS_ERROR_UNSUPPORTED, "larger than 8 GiB");
    sh("truncate -s 1M shallow; tar -c shallow | head -c 10240 >guest.tar");
    assert_refused(NULL, WS_ERROR_FAILED, "could not be read to its end");
    sh("seq -f '0 refs/heads/%%g' 2001 >>guest/.git/packed-refs");
    pack_guest();
    assert_refused(NULL, WS_ERROR_UNSUPPORTED, "more than 2000 branches");
}

static void
what_is_not_there_is_named(void **state)
{
    pack_guest();
    assert_refused("nope", WS_ERROR_NOT_FOUND, "ws has no branch \"nope\"");
    sh("rm -rf guest; git init -q guest");
    pack_guest();
    assert_refused(NULL, WS_ERROR_NOT_FOUND, "ws has no commit to fetch");
}

static void
a_shallow_history_must_join_the_one_here(void **state)
{
    sh("commit guest b; commit guest c; mv guest full; git clone -q --depth 1 file://$PWD/full "
       "guest;"
       "commit guest d");
    pack_guest();
    assert_refused(NULL, WS_ERROR_CONFLICT, "is shallow");
    sh("git -C host pull -q ../full");
    assert_int_equal(fetch_guest("main", NULL), 1);
    assert_string_equal(sh("git -C host rev-list --count workspace/ws/main"), "4\n");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        fetch_test(only_objects_and_refs_of_its_own_are_written),
        fetch_test(a_branch_that_is_not_sound_is_skipped),
        fetch_test(a_tree_that_would_write_into_the_repository_is_refused),
        fetch_test(an_object_that_is_not_what_its_name_says_is_refused),
        fetch_test(a_tar_file_with_anything_else_is_refused),
        fetch_test(sizes_are_capped),
        fetch_test(what_is_not_there_is_named),
        fetch_test(a_shallow_history_must_join_the_one_here),
    };
    return cmocka_run_group_tests(tests, start_git, stop_git);
}
