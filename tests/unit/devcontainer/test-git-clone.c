#include "tests/unit/devcontainer/git-server.h"

#include "common/files.h"

static void
a_bare_repository_is_cloned_and_the_clone_removed(void **state)
{
    g_autoptr(git_repository) repository = make_repository("app.git", TRUE);
    commit_entry(repository, "main", "a", "one");
    g_autoptr(GString) warnings = g_string_new(NULL);
    WsSource *source = fetch("app.git", NULL, warnings);
    assert_true(source->is_url);
    assert_string_equal(source->name, "app");
    assert_source_file(source, "a", "one");
    assert_source_file(source, ".git/HEAD", "ref: refs/heads/main\n");
    assert_string_equal(warnings->str, "");
    ws_source_free(source);
    assert_no_clone_is_left();
}

/* @head is a branch, or "HEAD" if it is detached. */
static void
assert_checks_out(const char *ref, const char *text, const char *head)
{
    g_autofree char *path = g_canonicalize_filename("my app", NULL);
    g_autofree char *url = g_filename_to_uri(path, NULL, NULL);
    g_autoptr(WsSource) source = fetch(url, ref, NULL);
    assert_source_file(source, "a", text);

    g_autoptr(git_repository) clone = NULL;
    g_autoptr(git_reference) current = NULL;
    g_autoptr(git_reference) upstream = NULL;
    unsigned status = GIT_STATUS_WT_NEW;
    assert_int_equal(git_repository_open(&clone, source->folder), 0);
    assert_int_equal(git_repository_head(&current, clone), 0);
    assert_string_equal(git_reference_shorthand(current), head);
    assert_int_equal(git_branch_upstream(&upstream, current) == 0, !g_str_equal(head, "HEAD"));
    assert_int_equal(git_status_file(&status, clone, "a"), 0);
    assert_int_equal(status, GIT_STATUS_CURRENT);
}

static void
tag(git_repository *repository, const char *name, git_oid id)
{
    const git_signature tagger = {.name = "Test", .email = "test@example.test"};
    g_autoptr(git_object) commit = NULL;
    assert_int_equal(git_object_lookup(&commit, repository, &id, GIT_OBJECT_COMMIT), 0);
    assert_int_equal(git_tag_create(&id, repository, name, commit, &tagger, name, FALSE), 0);
}

static void
a_ref_is_a_branch_a_tag_or_a_commit(void **state)
{
    g_autoptr(git_repository) repository = make_repository("my app", FALSE);
    git_oid old = commit_entry(repository, "main", "a", "old");
    commit_entry(repository, "main", "a", "new");
    commit_entry(repository, "fix/b", "a", "branch");
    tag(repository, "v1", old);
    tag(repository, "fix/b", old);
    g_autofree char *id = g_strdup(git_oid_tostr_s(&old));
    g_autofree char *short_id = g_strndup(id, 8);

    assert_checks_out("HEAD", "new", "main");
    assert_checks_out("refs/heads/main", "new", "main");
    assert_checks_out("fix/b", "branch", "fix/b");
    assert_checks_out("refs/tags/fix/b", "old", "HEAD");
    assert_checks_out("v1", "old", "HEAD");
    assert_checks_out(id, "old", "HEAD");
    assert_checks_out(short_id, "old", "HEAD");
}

static void
assert_fetch_fails(const char *spec, const char *ref, WsErrorCode code, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(try_fetch(spec, ref, NULL, &error));
    assert_error(error, (int)code, part);
    assert_null(strstr(error->message, "secret"));
    assert_no_clone_is_left();
}

static void
a_missing_ref_is_named(void **state)
{
    g_autoptr(git_repository) repository = make_repository("app.git", TRUE);
    commit_entry(repository, "trunk", "a", "one");
    assert_fetch_fails("app.git", "nope", WS_ERROR_NOT_FOUND, "no branch, tag or commit \"nope\"");
    assert_fetch_fails("app.git", "", WS_ERROR_NOT_FOUND, "no branch, tag or commit \"\"");
    assert_fetch_fails("app.git", "../../HEAD", WS_ERROR_NOT_FOUND, "no branch");
    assert_fetch_fails("app.git", NULL, WS_ERROR_NOT_FOUND, "choose another with --ref");
    g_autoptr(WsSource) source = fetch("app.git", "trunk", NULL);
    assert_source_file(source, "a", "one");
}

static void
an_empty_repository_is_a_warning(void **state)
{
    git_repository_free(make_repository("app.git", TRUE));
    g_autoptr(GString) warnings = g_string_new(NULL);
    ws_source_free(fetch("app.git", NULL, warnings));
    assert_string_equal(warnings->str, "the repository is empty\n");
}

static void
cancel_once_bytes_arrive(const WsProgressEvent *event, gpointer cancellable)
{
    if (event->done > 0)
        g_cancellable_cancel(cancellable);
}

static void
cancelling_leaves_nothing(void **state)
{
    g_autoptr(git_repository) repository = make_repository("app.git", TRUE);
    commit_entry(repository, "main", "a", "one");
    g_autoptr(WsSource) source = ws_source_new("app.git", NULL);
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    g_autoptr(GError) error = NULL;
    WsProgress progress = {cancel_once_bytes_arrive, cancellable};
    assert_true(ws_make_folder("tmp", NULL));
    assert_false(ws_source_fetch(source, NULL, &progress, cancellable, &error));
    assert_error(error, WS_ERROR_CANCELLED, "cannot clone ");
    assert_null(source->folder);
    assert_no_clone_is_left();
}

static GitServer *
serve(const char *host, const char *credentials)
{
    g_autoptr(git_repository) repository = make_repository(host, TRUE);
    return git_server_start(host, repository, commit_entry(repository, "main", "a", "served"),
                            credentials);
}

static void
assert_no_secret_below(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        assert_no_secret_below(child);
    }
    g_autofree char *data = NULL;
    gsize size = 0;
    if (g_file_get_contents(path, &data, &size, NULL))
        assert_null(memmem(data, size, "secret", strlen("secret")));
}

static void
credentials_reach_the_server_and_not_the_clone(void **state)
{
    g_autoptr(GitServer) server = serve("127.0.0.1", "me:secret/@");
    g_autofree char *url = g_strdup_printf("http://me:secret%%2F@@%s/app", server->authority);
    g_autoptr(WsSource) source = fetch(url, NULL, NULL);
    assert_source_file(source, "a", "served");
    assert_no_secret_below(source->folder);
}

static void
wrong_or_missing_credentials_are_denied(void **state)
{
    g_autoptr(GitServer) server = serve("127.0.0.1", "me:other");
    g_autofree char *wrong = g_strdup_printf("http://secret@%s/app", server->authority);
    assert_fetch_fails(wrong, NULL, WS_ERROR_DENIED, "refused the credentials");
    assert_int_equal(g_atomic_int_get(&server->request_count), 2);
    g_autofree char *missing = g_strdup_printf("http://%s/app", server->authority);
    assert_fetch_fails(missing, NULL, WS_ERROR_DENIED, "private or does not exist");
}

static void
credentials_do_not_follow_a_redirect(void **state)
{
    g_autoptr(GitServer) first = serve("127.0.0.1", "me:secret");
    g_autoptr(GitServer) second = serve("127.0.0.2", "me:secret");
    first->redirect =
        g_strdup_printf("http://%s/app/info/refs?service=git-upload-pack", second->authority);
    g_autofree char *url = g_strdup_printf("http://me:secret@%s/app", first->authority);
    assert_fetch_fails(url, NULL, WS_ERROR_FAILED, "redirect");
    assert_int_equal(g_atomic_int_get(&second->request_count), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_bare_repository_is_cloned_and_the_clone_removed),
        scratch_test(a_ref_is_a_branch_a_tag_or_a_commit),
        scratch_test(a_missing_ref_is_named),
        scratch_test(an_empty_repository_is_a_warning),
        scratch_test(cancelling_leaves_nothing),
        scratch_test(credentials_reach_the_server_and_not_the_clone),
        scratch_test(wrong_or_missing_credentials_are_denied),
        scratch_test(credentials_do_not_follow_a_redirect),
    };
    return cmocka_run_group_tests(tests, start_git, stop_git);
}
