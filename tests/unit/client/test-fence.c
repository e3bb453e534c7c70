#include "tests/unit/scratch.h"

#include "client/mcp/fence.h"

static WsFence *
make_fence(const char *folder, GError **error)
{
    put_file("home/.ssh/key", "");
    put_file("home/src/app/lib/file", "");
    put_file("home/src-2/file", "");
    return ws_fence_new(folder, "home", (const char *[]){"state", "home/src/own/logins", NULL},
                        error);
}

static void
assert_refused(const WsFence *fence, const char *path, WsErrorCode code, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(ws_fence_open_source(fence, path, &error));
    assert_error(error, (int)code, part);
}

static void
the_home_folder_cannot_be_given(void **state)
{
    put_link("alias", "home");
    static const char *const folders[] = {"/", ".", "home", "alias", "home/src/.."};
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(make_fence(folders[i], &error));
        assert_error(error, WS_ERROR_DENIED, "holds the home folder");
    }
}

static void
any_spelling_of_a_folder_inside_will_do(void **state)
{
    g_autoptr(WsFence) fence = make_fence("home/src", NULL);
    put_link("home/src/alias", "app/lib");
    g_autofree char *absolute = g_build_filename(ws_fence_folder(fence), "app/lib", NULL);
    const char *const paths[] = {"app/lib/", "./app/../app//lib", "alias", absolute};
    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(WsSource) source = ws_fence_open_source(fence, paths[i], NULL);
        assert_non_null(source);
        assert_string_equal(source->origin, absolute);
        assert_string_equal(source->fence, ws_fence_folder(fence));
    }
}

static void
what_is_outside_looks_like_what_is_not_there(void **state)
{
    g_autoptr(WsFence) fence = make_fence("home/src", NULL);
    put_link("home/src/up", "..");
    put_link("home/src/loop", "loop");
    static const char *const paths[] = {"..",
                                        "../.ssh",
                                        "../src-2",
                                        "../absent",
                                        "/",
                                        "up",
                                        "up/.ssh",
                                        "loop",
                                        "absent",
                                        "~",
                                        "file:///",
                                        "oci:..",
                                        "git@example.test:a",
                                        "https://example.test/a.git"};
    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_refused(fence, paths[i], WS_ERROR_INVALID, "stays inside");
    assert_refused(fence, "app/lib/file", WS_ERROR_INVALID, "not a folder");
}

static void
the_state_and_the_logins_are_in_no_source(void **state)
{
    g_autoptr(WsFence) fence = make_fence("home/src", NULL);
    put_file("home/src/own/logins/servers.json", "");
    put_file("home/src/disk/state/secrets/a", "");
    put_link("state", "home/src/disk/state");
    static const char *const paths[] = {".", "own", "own/logins", "disk", "disk/state/secrets"};
    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_refused(fence, paths[i], WS_ERROR_DENIED, "secrets and logins");
}

static void
nothing_is_cloned(void **state)
{
    g_autoptr(WsFence) fence = make_fence("home/src", NULL);
    put_file("home/src/bare/HEAD", "");
    put_file("home/src/bare/objects/a", "");
    put_file("home/src/bare/refs/a", "");
    assert_refused(fence, "bare", WS_ERROR_DENIED, "bare repository");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_home_folder_cannot_be_given),
        scratch_test(any_spelling_of_a_folder_inside_will_do),
        scratch_test(what_is_outside_looks_like_what_is_not_there),
        scratch_test(the_state_and_the_logins_are_in_no_source),
        scratch_test(nothing_is_cloned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
