#include "tests/unit/snapshots/model.h"

#include <glib/gstdio.h>

#include "snapshots/census.h"
#include "snapshots/commit/transaction.h"

enum {
    IMAGE = WS_OWNER_FIRST,
    ONE,
    OTHER,
    OWNER_COUNT
};

static guint64
space_of_objects(void)
{
    g_auto(GStrv) lines =
        g_strsplit(run("find", "repo/objects", "-type", "f", "-printf", "%b\n"), "\n", -1);
    guint64 bytes = 0;
    for (GStrv line = lines; *line != NULL; line++)
        bytes += 512 * g_ascii_strtoull(*line, NULL, 10);
    return bytes;
}

/* Each file is a MiB that does not compress, and is the same wherever its name is. */
static char *
commit_noise(WsStore *store, const char *const *paths)
{
    g_autoptr(Model) model = model_of("/dir/");
    for (; *paths != NULL; paths++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(g_str_hash(*paths));
        g_autofree char *text = g_malloc0(MIB + MIB / 16 + 1);
        for (gsize i = 0; i < MIB + MIB / 16; i++)
            text[i] = (char)g_rand_int_range(random, 1, 256);
        model_add_text(model, *paths, text);
    }
    return model_commit(model, store);
}

static void
each_object_is_measured_once_for_its_owner(void **state)
{
    g_autofree char *image = commit_noise(*state, STRINGS("/image"));
    g_autofree char *one = commit_noise(*state, STRINGS("/image", "/dir/a", "/dir/b", "/1"));
    g_autofree char *next = commit_noise(*state, STRINGS("/image", "/1", "/2", "/3"));
    g_autofree char *other = commit_noise(*state, STRINGS("/image", "/dir/a", "/dir/b"));
    g_free(commit_noise(*state, STRINGS("/unused")));

    g_autoptr(WsCensus) census = ws_census_new(*state, NULL);
    assert_true(ws_census_add(census, image, IMAGE, ONE, NULL));
    assert_true(ws_census_add(census, one, ONE, ONE, NULL));
    assert_true(ws_census_add(census, next, ONE, ONE, NULL));
    assert_true(ws_census_add(census, other, OTHER, ONE, NULL));
    guint64 bytes[OWNER_COUNT] = {0};
    assert_true(ws_census_measure(census, bytes, NULL));

    const guint64 files[OWNER_COUNT] = {
        [WS_OWNER_NOBODY] = 1, [WS_OWNER_SEVERAL] = 2, [IMAGE] = 1, [ONE] = 3, [OTHER] = 0};
    guint64 total = 0;
    for (guint owner = 0; owner < OWNER_COUNT; owner++) {
        assert_int_equal(bytes[owner] / MIB, files[owner]);
        total += bytes[owner];
    }
    assert_int_equal(total, space_of_objects());
}

static guint64
sweep(WsStore *store, const char *const *live)
{
    g_autoptr(WsCensus) census = ws_census_new(store, NULL);
    for (guint i = 0; live[i] != NULL; i++)
        assert_true(ws_census_add(census, live[i], WS_OWNER_FIRST + i, WS_OWNER_FIRST, NULL));
    guint64 before = space_of_objects();
    guint64 freed = 0;
    assert_true(ws_census_sweep(census, &freed, NULL));
    assert_int_equal(freed, before - space_of_objects());
    return freed;
}

static void
a_sweep_leaves_what_stock_ostree_would(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Model) model = model_new();
    model_add_random(model, random, 60);
    g_autoptr(GPtrArray) commits = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < 5; i++) {
        model_edit_at_random(model, random, 15);
        g_ptr_array_add(commits, model_commit(model, *state));
    }
    assert_true(ws_store_set_ref(*state, "early", commits->pdata[1], NULL));

    assert_true(sweep(*state, STRINGS(commits->pdata[1], commits->pdata[4])) > 0);
    assert_contains(run("ostree", "--repo=repo", "fsck"), "no errors found");
    assert_contains(run("ostree", "--repo=repo", "prune", "--refs-only", "--no-prune"),
                    "No unreachable objects");
    assert_commit_holds(*state, commits->pdata[4], model);
    build_disk(*state, commits->pdata[1], SMALL_DISK, "disk");
    assert_false(ws_store_check_commit(*state, commits->pdata[0], NULL));
}

static void
the_parent_of_a_live_commit_may_go_and_come_back(void **state)
{
    g_autofree char *parent = commit_of(*state, "/gone=old", "/stays=same");
    build_disk(*state, parent, SMALL_DISK, "disk");
    debugfs("disk", "rm gone");
    WsCaptureRequest request = capture_request(STRINGS("disk"));
    request.history_parent = parent;
    g_autofree char *child = ws_capture(*state, &request, NULL, NULL, NULL);
    assert_true(ws_store_remove_refs(*state, "model", NULL));

    assert_true(sweep(*state, STRINGS(child)) > 0);
    assert_false(ws_store_check_commit(*state, parent, NULL));
    assert_contains(run("ostree", "--repo=repo", "fsck"), "no errors found");
    assert_text(*state, child, "/stays", "same");
    assert_int_equal(sweep(*state, STRINGS(child, parent)), 0);

    g_autofree char *again = commit_of(*state, "/gone=old", "/stays=same");
    assert_text(*state, again, "/gone", "old");
}

static void
a_sweep_removes_what_a_failed_transaction_left(void **state)
{
    g_autofree char *commit = commit_of(*state, "/file=");
    WsTransaction *transaction = ws_transaction_begin(*state, NULL, NULL);
    WsEntry link = {.mode = S_IFLNK | 0777, .link_target = "abandoned"};
    assert_true(ws_transaction_add_file(transaction, &link, NULL, NULL));
    ws_transaction_free(transaction);
    assert_contains(run("find", "repo/tmp", "-type", "f"), link.object + 2);
    guint64 before = space_of_objects();

    g_autoptr(WsCensus) census = ws_census_new(*state, NULL);
    assert_true(ws_census_add(census, commit, ONE, ONE, NULL));
    guint64 freed = 0;
    assert_true(ws_census_sweep(census, &freed, NULL));
    assert_string_equal(run("find", "repo/tmp", "-type", "f"), "");
    assert_true(freed > 0);
    assert_int_equal(space_of_objects(), before);
}

static void
a_damaged_tree_stops_the_sweep(void **state)
{
    g_autofree char *commit = commit_of(*state, "/dir/", "/dir/file=text", "/later/", "/later/x=1");
    g_autoptr(WsEntry) folder = look_up(*state, commit, "/dir");
    g_autofree char *path = object_path(folder->object, "dirtree");
    overwrite(path, 10, "damage", 6);

    g_autoptr(GError) error = NULL;
    g_autoptr(WsCensus) census = ws_census_new(*state, NULL);
    assert_false(ws_census_add(census, commit, ONE, ONE, &error));
    assert_error(error, WS_ERROR_CORRUPT, folder->object);
    g_clear_error(&error);
    assert_false(ws_census_sweep(census, &(guint64){0}, &error));
    assert_error(error, WS_ERROR_CORRUPT, "in use");
    assert_text(*state, commit, "/later/x", "1");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(each_object_is_measured_once_for_its_owner),
        store_test(a_sweep_leaves_what_stock_ostree_would),
        store_test(the_parent_of_a_live_commit_may_go_and_come_back),
        store_test(a_sweep_removes_what_a_failed_transaction_left),
        store_test(a_damaged_tree_stops_the_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
