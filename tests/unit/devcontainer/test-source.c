#include "tests/unit/devcontainer/repositories.h"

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

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_url_loses_its_credentials_and_gives_a_name),
        scratch_test(a_bad_source_is_refused_without_quoting_a_secret),
        scratch_test(a_folder_is_used_where_it_is),
        scratch_test(a_folder_takes_no_ref),
    };
    return cmocka_run_group_tests(tests, start_git, stop_git);
}
