#include "tests/unit/snapshots/model.h"

#include <glib/gstdio.h>

#include "snapshots/qcow2.h"

#define SECRET "a-secret-in-a-deleted-file"

static gboolean
merge(const char *const *layers, guint64 size, guint kept, GError **error)
{
    g_unlink("merged");
    WsRewrite request = rewrite_request(layers, size, "merged");
    return ws_disk_merge(&request, kept, error);
}

static gboolean
scrub(const char *const *layers, guint64 size, GError **error)
{
    WsRewrite request = rewrite_request(layers, size, "scrubbed");
    return ws_disk_scrub(&request, error);
}

/* As QEMU's --image-opts. */
static char *
describe_chain(const char *const *layers)
{
    g_autoptr(GString) prefix = g_string_new(NULL);
    GString *options = g_string_new("discard=unmap");
    for (guint i = g_strv_length((GStrv)layers); i-- > 0; g_string_append(prefix, "backing."))
        g_string_append_printf(options, ",%sdriver=%s,%sfile.filename=%s", prefix->str,
                               i == 0 ? "raw" : "qcow2", prefix->str, layers[i]);
    return g_string_free(options, FALSE);
}

static void
assert_same_chain(const char *const *a, const char *const *b)
{
    g_autofree char *left = describe_chain(a);
    g_autofree char *right = describe_chain(b);
    assert_contains(run("qemu-img", "compare", "--image-opts", left, right), "are identical");
    assert_contains(run("qemu-img", "check", "merged"), "No errors were found");
}

/* Makes the last of @layers. It writes only near @spots, so that layers overlap. */
static void
write_at_random(const char *const *layers, guint64 size, const guint64 spots[3], GRand *random)
{
    static const char *const verbs[] = {"write -P 1", "write -P 2",  "write -P 0",
                                        "write -z",   "write -z -u", "discard"};
    assert_true(ws_layer_create(layers[g_strv_length((GStrv)layers) - 1], size, NULL));
    g_autofree char *options = describe_chain(layers);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "qemu-io", "-t", "unsafe", "--image-opts", options, NULL);
    for (int i = 0; i < 20; i++) {
        guint64 at = spots[i % 3] + 512 * (guint64)g_rand_int_range(random, 0, 512);
        guint64 length = 512 * (guint64)g_rand_int_range(random, 1, 128);
        g_autofree char *command = g_strdup_printf(
            "%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT,
            verbs[g_rand_int_range(random, 0, G_N_ELEMENTS(verbs))], at, MIN(length, size - at));
        g_strv_builder_add_many(builder, "-c", command, NULL);
    }
    g_strv_builder_add_many(builder, "-c", "flush", NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    run_argv((const char *const *)argv);
}

static void
a_merged_layer_equals_those_it_replaces(void **state)
{
    /* The disk ends inside a cluster, and has a region that nothing touches. */
    guint64 size = 3 * WS_QCOW2_REGION_SIZE + MIB + 512;
    const guint64 spots[] = {0, WS_QCOW2_REGION_SIZE - MIB / 8, size - MIB / 4};
    g_autofree char *old = g_strnfill(MIB / 4, 'b');
    write_file("base", "", 0);
    for (gsize i = 0; i < G_N_ELEMENTS(spots); i++)
        overwrite("base", spots[i], old, MIB / 4);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const char *const *names = STRINGS("base", "l1", "l2", "l3", "l4");
    const char *layers[6] = {names[0]};
    for (guint i = 1; names[i] != NULL; i++) {
        layers[i] = names[i];
        write_at_random(layers, size, spots, random);
    }
    const char *shorter[7] = {NULL};
    for (guint kept = 1; kept <= 5; kept++) {
        assert_true(merge(layers, size, kept, NULL));
        shorter[kept - 1] = names[kept - 1];
        shorter[kept] = "merged";
        assert_same_chain(layers, shorter);
    }
}

static void
zeros_take_no_room_in_a_merged_layer(void **state)
{
    g_autofree char *old = g_strnfill(SMALL_DISK, 'b');
    write_file("base", old, -1);
    assert_true(ws_layer_create("layer", SMALL_DISK, NULL));
    g_autofree char *options = describe_chain(STRINGS("base", "layer"));
    run("qemu-io", "--image-opts", options, "-c", "write -P 7 0 2M", "-c", "write -P 0 0 1M", "-c",
        "discard 1M 1M");

    assert_true(merge(STRINGS("base", "layer"), SMALL_DISK, 1, NULL));
    assert_same_chain(STRINGS("base", "layer"), STRINGS("base", "merged"));
    GStatBuf status;
    assert_int_equal(g_stat("merged", &status), 0);
    assert_in_range(status.st_size, 1, ws_layer_idle_size(SMALL_DISK));
}

static void
a_layer_with_many_blocks_of_counts_is_sound(void **state)
{
    /* One block counts 8,192 clusters, which is 128 MiB. */
    run("truncate", "-s", "160M", "base");
    assert_true(ws_layer_create("layer", 160 * MIB, NULL));
    run("qemu-io", "-t", "unsafe", "-c", "write -P 7 0 129M", "-c", "flush", "layer");
    assert_true(merge(STRINGS("base", "layer"), 160 * MIB, 1, NULL));
    assert_same_chain(STRINGS("base", "layer"), STRINGS("base", "merged"));
    run("qemu-io", "-c", "write -P 8 150M 1M", "merged");
    assert_contains(run("qemu-img", "check", "merged"), "No errors were found");
}

/* Runs @script on "work", and puts what that changed into @layer. */
static void
edit_into(const char *layer, const char *script)
{
    run("cp", "work", "before");
    debugfs("work", script);
    make_layer(layer, "before", "work");
}

static char *
build_base(WsStore *store, guint64 size)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(Model) model = model_of("/a=one", "/b=two", "/c=three");
    model_add_random(model, random, 40);
    char *commit = model_commit(model, store);
    build_disk(store, commit, size, "base");
    run("cp", "base", "work");
    return commit;
}

static void
a_capture_over_a_merged_layer_equals_a_full_read(void **state)
{
    g_autofree char *image = build_base(*state, SMALL_DISK);
    edit_into("l1", "zap_block -f a -p 33 0\nwrite script d\n");
    edit_into("l2", "zap_block -f b -p 0 0\n");
    g_autofree char *sealed = capture(*state, STRINGS("work"));
    edit_into("l3", "zap_block -f d -p 34 0\n");
    g_autofree char *full = capture(*state, STRINGS("work"));
    assert_true(merge(STRINGS("base", "l1", "l2"), SMALL_DISK, 1, NULL));

    WsCaptureRequest request = capture_request(STRINGS("base", "merged", "l3"));
    for (request.parent_depth = 1; request.parent_depth <= 2; request.parent_depth++) {
        request.parent_commit = request.parent_depth == 1 ? image : sealed;
        WsCaptureStats stats;
        g_autofree char *incremental = ws_capture(*state, &request, &stats, NULL, NULL);
        assert_non_null(incremental);
        assert_same_disk(*state, full, incremental);
        assert_true(stats.files_reused > 0);
    }
}

static void
a_damaged_layer_is_not_merged(void **state)
{
    g_autoptr(GError) error = NULL;
    run("truncate", "-s", "16M", "base");
    assert_true(ws_layer_create("layer", SMALL_DISK, NULL));
    run("qemu-io", "-c", "write -P 7 0 1M", "layer");
    run("truncate", "-s", "256K", "layer");
    assert_false(merge(STRINGS("base", "layer"), SMALL_DISK, 1, &error));
    assert_error(error, WS_ERROR_CORRUPT, "cut short");
    assert_false(g_file_test("merged", G_FILE_TEST_EXISTS));
}

static gboolean
has_secret(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), SECRET,
                  strlen(SECRET)) != NULL;
}

static void
a_scrubbed_disk_has_nothing_of_deleted_files(void **state)
{
    g_free(build_base(*state, SMALL_DISK));
    write_file("secret", SECRET, -1);
    /* In a free block, in a free inode, in preallocated space and in the journal. */
    edit_into("l1", "write /dev/null spare\nwrite secret gone\nea_set gone user.a " SECRET "\n"
                    "fallocate spare 0 3\n");
    overwrite("work", locate_block("work", "spare", 1), SECRET, strlen(SECRET));
    overwrite("work", locate_block("work", "<8>", 5), SECRET, strlen(SECRET));
    debugfs("work", "rm gone");
    make_layer("l2", "before", "work");
    assert_true(has_secret("work"));

    g_autoptr(GError) error = NULL;
    if (!scrub(STRINGS("base", "l2"), SMALL_DISK, &error))
        fail_msg("%s", error->message);
    assert_false(has_secret("scrubbed"));
    assert_sound("scrubbed");
    g_autofree char *before = capture(*state, STRINGS("work"));
    g_autofree char *after = capture(*state, STRINGS("scrubbed"));
    assert_string_equal(before, after);
}

static void
a_scrubbed_disk_stays_sparse_and_keeps_its_spare_superblocks(void **state)
{
    g_autofree char *commit = build_base(*state, WS_DISK_DEFAULT_SIZE);
    assert_true(scrub(STRINGS("base"), WS_DISK_DEFAULT_SIZE, NULL));
    assert_sound("scrubbed");
    g_autofree char *after = capture(*state, STRINGS("scrubbed"));
    assert_same_disk(*state, commit, after);
    assert_contains(
        run("dumpe2fs", "-h", "-o", "superblock=98304", "-o", "blocksize=4096", "scrubbed"),
        "has_journal");

    GStatBuf status;
    assert_int_equal(g_stat("scrubbed", &status), 0);
    assert_int_equal(status.st_size, WS_DISK_DEFAULT_SIZE);
    assert_in_range(status.st_blocks * 512, 1, 16 * MIB);
}

static void
a_file_that_is_open_but_has_no_name_outlasts_a_scrub(void **state)
{
    g_free(build_base(*state, SMALL_DISK));
    write_file("secret", SECRET, -1);
    debugfs("work", "write secret open\nsif open links_count 0\nunlink open\n");
    assert_true(scrub(STRINGS("work"), SMALL_DISK, NULL));
    assert_true(has_secret("scrubbed"));
}

static void
an_unsound_disk_is_not_scrubbed(void **state)
{
    g_free(build_base(*state, SMALL_DISK));
    g_autofree char *free_used_block =
        g_strdup_printf("freeb %" G_GUINT64_FORMAT, locate_block("base", "a", 0) / WS_BLOCK_SIZE);
    const struct {
        const char *script;
        WsErrorCode code;
        const char *message;
    } cases[] = {
        {"feature needs_recovery", WS_ERROR_UNCLEAN, "replayed"},
        {free_used_block, WS_ERROR_CORRUPT, "marked as free"},
        {"freei a", WS_ERROR_CORRUPT, "marked as free"},
        {"sif a links_count 2", WS_ERROR_CORRUPT, "fewer names"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        run("cp", "base", "work");
        debugfs("work", cases[i].script);
        assert_false(scrub(STRINGS("work"), SMALL_DISK, &error));
        assert_error(error, cases[i].code, cases[i].message);
        assert_false(g_file_test("scrubbed", G_FILE_TEST_EXISTS));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(a_merged_layer_equals_those_it_replaces),
        store_test(zeros_take_no_room_in_a_merged_layer),
        store_test(a_layer_with_many_blocks_of_counts_is_sound),
        store_test(a_capture_over_a_merged_layer_equals_a_full_read),
        store_test(a_damaged_layer_is_not_merged),
        store_test(a_scrubbed_disk_has_nothing_of_deleted_files),
        store_test(a_scrubbed_disk_stays_sparse_and_keeps_its_spare_superblocks),
        store_test(a_file_that_is_open_but_has_no_name_outlasts_a_scrub),
        store_test(an_unsound_disk_is_not_scrubbed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
