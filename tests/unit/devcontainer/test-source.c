#include "tests/unit/devcontainer/repositories.h"

#include "devcontainer/git-url.h"

static void
a_url_loses_its_credentials_and_gives_a_name(void **state)
{
    static const char *const cases[][3] = {
        {"https://example.test/team/app.git", "https://example.test/team/app.git", "app"},
        {"https://me:secret@example.test:8443/app/", "https://example.test:8443/app/", "app"},
        {"HTTP://secret@[::1]/app.git/", "http://[::1]/app.git/", "app"},
        {"https://me@home:s#c?et@example.test/a%20b", "https://example.test/a%20b", "a b"},
        {"ssh://git:secret@example.test:22/app", "ssh://git@example.test:22/app", "app"},
        {"git@example.test:app.git", "git@example.test:app.git", "app"},
        {"git://example.test/a/..", "git://example.test/a/..", "workspace"},
        {"https://example.test/a%0Ab", "https://example.test/a%0Ab", "workspace"},
        {"https://example.test", "https://example.test", "workspace"},
        {"file://localhost/srv/app/.git", "file:///srv/app/.git", "app"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsSource) source = ws_source_new(cases[i][0], NULL);
        assert_non_null(source);
        assert_string_equal(source->origin, cases[i][1]);
        assert_string_equal(source->name, cases[i][2]);
        assert_true(source->is_url);
        assert_null(source->folder);
    }
}

static void
a_bad_source_is_refused_without_quoting_a_secret(void **state)
{
    static const struct {
        const char *spec;
        WsErrorCode code;
        const char *part;
    } cases[] = {
        {"", WS_ERROR_INVALID, "empty"},
        {"missing", WS_ERROR_NOT_FOUND, "missing"},
        {"file", WS_ERROR_INVALID, "--config"},
        {"https://me:secret/x@example.test/a", WS_ERROR_INVALID, "%2F"},
        {"https://secret/x@example.test/a", WS_ERROR_INVALID, "%2F"},
        {"https://me:secret/a", WS_ERROR_INVALID, "HOST[:PORT]"},
        {"https://example.test/a?token=secret", WS_ERROR_INVALID, "cannot hold ?"},
        {"https://example.test/a#main", WS_ERROR_INVALID, "--ref"},
        {"https://secret@example.test/a\n", WS_ERROR_INVALID, "control character"},
        {"ftp://me:secret@example.test/a", WS_ERROR_UNSUPPORTED, "ftp://"},
        {"file://me:secret@example.test/a", WS_ERROR_INVALID, "file:///PATH"},
        {"https:/me:secret@example.test/a", WS_ERROR_NOT_FOUND, "@example.test/a is neither"},
    };
    put_file("file", "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_source_new(cases[i].spec, &error));
        assert_error(error, (int)cases[i].code, cases[i].part);
        assert_null(strstr(error->message, "secret"));
    }
}

static void
a_folder_is_used_where_it_is(void **state)
{
    put_file("app.git/a", "a");
    put_link("alias", "app.git");
    WsSource *source = fetch("./alias/", NULL, NULL);
    assert_false(source->is_url);
    assert_absolute(source->origin, "app.git");
    assert_absolute(source->folder, "app.git");
    assert_string_equal(source->name, "app.git");
    assert_false(ws_source_fetch(source, NULL, NULL, NULL, NULL));
    ws_source_free(source);
    assert_file("app.git/a", "a");
}

static void
a_folder_takes_no_ref(void **state)
{
    g_autoptr(GError) error = NULL;
    assert_null(try_fetch(".", "main", NULL, &error));
    assert_error(error, WS_ERROR_INVALID, "takes no --ref");
}

static void
a_submodules_url_is_resolved_against_its_parents(void **state)
{
    /* The last is the address, or after a ! part of the error. */
    static const char *const cases[][3] = {
        {"https://example.test/t/app.git", "../lib.git", "https://example.test/t/lib.git"},
        {"https://me:secret@example.test/t/app/", "../../u/lib", "https://example.test/u/lib"},
        {"https://example.test/app", "./lib", "https://example.test/app/lib"},
        {"git@example.test:t/app", "../lib", "git@example.test:t/lib"},
        {"git@example.test:app", "../lib", "git@example.test:lib"},
        {"git@example.test:/app", "../lib", "git@example.test:/lib"},
        {"ssh://git@[::1]:2222/app", "../lib", "ssh://git@[::1]:2222/lib"},
        {"file:///srv/app", "../lib", "file:///srv/lib"},
        {"file:///srv/app", "/srv/lib", "/srv/lib"},
        {"https://example.test/app", "../../other.test/lib", "!more ../"},
        {"https://example.test/app", "/srv/lib", "!a path on this host"},
        {"https://example.test/app", "FILE://localhost/srv/lib", "!a path on this host"},
        {"https://example.test/app", "https://folder", "!a path on this host"},
        {"https://example.test/app", "lib", "!not one that is supported"},
        {"https://example.test/app", "ext::sh -c x", "!not one that is supported"},
        {"https://example.test/app", "../a\nb", "!not one that is supported"},
        {"https://example.test/app", "ssh://other.test#@example.test/a", "!one host plainly"},
        {"https://example.test/app", "git@example.test:a@other.test:b", "!one host plainly"},
    };
    put_file("https:/folder/a", "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsGitUrl) parent = ws_git_url_parse(cases[i][0], NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(WsGitUrl) url = ws_git_url_resolve(parent, cases[i][1], &error);
        const char *result = url != NULL ? url->address : error->message;
        if (*cases[i][2] == '!')
            assert_contains(result, cases[i][2] + 1);
        else
            assert_string_equal(result, cases[i][2]);
    }
}

static void
a_ref_is_cut_off_but_not_a_password(void **state)
{
    static const char *const cases[][3] = {
        {"https://me:a#b@example.test/app#fix/#1", "https://me:a#b@example.test/app", "fix/#1"},
        {"https://me:a#b@example.test/app", "https://me:a#b@example.test/app", ""},
        {"git@example.test:app#v1", "git@example.test:app", "v1"},
        {"app.git#", "app.git", ""},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup(cases[i][0]);
        g_autofree char *ref = ws_git_url_cut_ref(text);
        assert_string_equal(text, cases[i][1]);
        assert_string_equal(ref != NULL ? ref : "", cases[i][2]);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_url_loses_its_credentials_and_gives_a_name),
        scratch_test(a_bad_source_is_refused_without_quoting_a_secret),
        scratch_test(a_folder_is_used_where_it_is),
        scratch_test(a_folder_takes_no_ref),
        scratch_test(a_submodules_url_is_resolved_against_its_parents),
        scratch_test(a_ref_is_cut_off_but_not_a_password),
    };
    return cmocka_run_group_tests(tests, start_git, stop_git);
}
