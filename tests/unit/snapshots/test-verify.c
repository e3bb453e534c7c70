#include "tests/unit/snapshots/model.h"

#include <glib/gstdio.h>

#include "snapshots/verify.h"

static GError *
verify(WsStore *store, const char *commit)
{
    GError *error = NULL;
    g_autoptr(WsVerifier) verifier = ws_verifier_new(store, NULL);
    gboolean is_sound = ws_verifier_check(verifier, commit, &error);
    assert_int_equal(is_sound, error == NULL);
    return error;
}

static void
a_sound_commit_passes(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Model) model = model_new();
    model_add_random(model, random, 100);
    g_autofree char *commit = model_commit(model, *state);
    g_autoptr(GError) error = verify(*state, commit);
    assert_no_error(error);
}

static void
a_missing_object_is_named_in_each_commit_that_has_it(void **state)
{
    g_autofree char *first = commit_of(*state, "/dir/", "/dir/file=text");
    g_autofree char *second = commit_of(*state, "/moved/", "/moved/file=text");
    g_autofree char *other = commit_of(*state, "/dir/", "/dir/file=other");
    g_autoptr(WsEntry) file = look_up(*state, first, "/dir/file");
    g_autofree char *path = object_path(file->object, "filez");
    assert_int_equal(g_unlink(path), 0);

    g_autoptr(WsVerifier) verifier = ws_verifier_new(*state, NULL);
    const char *const cases[][2] = {{first, "/dir/file: "}, {second, "/moved/file: "}};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(ws_verifier_check(verifier, cases[i][0], &error));
        assert_error(error, WS_ERROR_CORRUPT, cases[i][1]);
        assert_contains(error->message, file->object);
    }
    assert_true(ws_verifier_check(verifier, other, NULL));
}

/* Some bits, such as padding, mean nothing. */
static void
flip_each_byte(WsStore *store, const char *commit, const Model *model, const char *path)
{
    g_autofree char *bytes = NULL;
    gsize size = 0;
    guint found = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    for (gsize i = 0; i < size; i++) {
        overwrite(path, i, &(char){(char)(bytes[i] ^ 1 << i % 8)}, 1);
        g_autoptr(GError) error = verify(store, commit);
        if (error != NULL)
            assert_int_equal(error->code, WS_ERROR_CORRUPT);
        else
            assert_commit_holds(store, commit, model);
        found += error != NULL;
        overwrite(path, i, &bytes[i], 1);
    }
    assert_true(found > size / 2);
}

static void
any_flipped_bit_that_matters_is_found(void **state)
{
    g_autoptr(Model) model = model_of("/file=text", "/link -> target");
    ws_entry_set_xattr(model_find(model, "/file")->entry, "user.a", "b", 1);
    g_autofree char *commit = model_commit(model, *state);
    g_auto(GStrv) paths = g_strsplit(run("find", "repo/objects", "-type", "f"), "\n", -1);
    assert_true(g_strv_length(paths) > 5);
    for (GStrv path = paths; **path != '\0'; path++)
        flip_each_byte(*state, commit, model, *path);
}

static void
cancelling_is_not_damage(void **state)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *commit = commit_of(*state, "/file=text");
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    g_cancellable_cancel(cancellable);
    g_autoptr(WsVerifier) verifier = ws_verifier_new(*state, cancellable);
    assert_false(ws_verifier_check(verifier, commit, &error));
    assert_error(error, WS_ERROR_CANCELLED, "cancelled");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(a_sound_commit_passes),
        store_test(a_missing_object_is_named_in_each_commit_that_has_it),
        store_test(any_flipped_bit_that_matters_is_found),
        store_test(cancelling_is_not_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
