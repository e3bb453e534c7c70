#include "tests/unit/snapshots/model.h"

#include "common/sandbox.h"
#include "snapshots/commit/commit.h"
#include "snapshots/diff.h"

#define FILE_COUNT 12
#define FILE_SIZE 40000

/* Builds "base", with the files /0, /1 and so on, and copies it to "work". */
static char *
build_base(WsStore *store)
{
    g_autoptr(Model) model = model_new();
    for (int i = 0; i < FILE_COUNT; i++) {
        g_autofree char *path = g_strdup_printf("/%d", i);
        g_autofree char *text = g_strnfill(FILE_SIZE, (char)('a' + i));
        model_add_text(model, path, text);
    }
    model_add_folder(model, "/a");
    model_add_folder(model, "/a/b");
    model_add(model, "/a/b/fifo", S_IFIFO);
    char *commit = model_commit(model, store);
    build_disk(store, commit, SMALL_DISK, "base");
    run("cp", "base", "work");
    return commit;
}

static char *
capture_on(WsStore *store, const char *const *layers, const char *parent, guint depth,
           WsCaptureStats *out_stats)
{
    g_autoptr(GError) error = NULL;
    WsCaptureRequest request = capture_request(layers);
    request.parent_commit = parent;
    request.parent_depth = depth;
    char *commit = ws_capture(store, &request, out_stats, NULL, &error);
    assert_no_error(error);
    return commit;
}

/* Writes to a new layer as QEMU would, over "base". */
static void
write_layer(const char *layer, const char *command)
{
    assert_true(ws_layer_create(layer, SMALL_DISK, NULL));
    g_autofree char *options = g_strdup_printf(
        "driver=qcow2,discard=unmap,file.filename=%s,backing.driver=raw,backing.file.filename=base",
        layer);
    run("qemu-io", "--image-opts", options, "-c", command);
}

static void
an_untouched_disk_is_not_read(void **state)
{
    g_autofree char *parent = build_base(*state);
    assert_true(ws_layer_create("layer", SMALL_DISK, NULL));
    WsCaptureStats stats;
    g_autofree char *commit = capture_on(*state, STRINGS("base", "layer"), parent, 1, &stats);
    assert_same_disk(*state, parent, commit);
    assert_int_equal(stats.entries, FILE_COUNT + 2); /* the top, and /a as one item */
    assert_int_equal(stats.files_reused, FILE_COUNT);
    assert_int_equal(stats.bytes_read, 0);
}

static void
a_write_that_keeps_size_and_times_is_seen(void **state)
{
    g_autofree char *parent = build_base(*state);
    g_autofree char *command =
        g_strdup_printf("write -P 0x21 %" G_GUINT64_FORMAT " 512", locate_block("base", "/5", 4));
    write_layer("layer", command);

    WsCaptureStats stats;
    g_autofree char *commit = capture_on(*state, STRINGS("base", "layer"), parent, 1, &stats);
    assert_diff(*state, parent, commit, "M /5\n");
    assert_int_equal(stats.files_read, 1);
    g_autofree char *expected = g_strnfill(FILE_SIZE, 'f');
    memset(expected + 4 * WS_BLOCK_SIZE, '!', 512);
    assert_text(*state, commit, "/5", expected);
}

static void
a_change_that_only_a_side_file_holds_is_seen(void **state)
{
    g_autofree char *parent = build_base(*state);
    debugfs("work", "sif a/b/fifo mtime_extra 4");
    make_layer("layer", "base", "work");
    g_autofree char *commit = capture_on(*state, STRINGS("base", "layer"), parent, 1, NULL);
    assert_diff(*state, parent, commit, "M /a/b/fifo\n");
}

static void
a_discard_counts_as_a_write(void **state)
{
    g_autofree char *parent = build_base(*state);
    guint64 cluster = locate_block("base", "/5", 4) / 16384 * 16384;
    g_autofree char *command = g_strdup_printf("discard %" G_GUINT64_FORMAT " 16k", cluster);
    write_layer("layer", command);

    g_autofree char *commit = capture_on(*state, STRINGS("base", "layer"), parent, 1, NULL);
    assert_diff(*state, parent, commit, "M /5\n");
    g_autoptr(GBytes) bytes = read_bytes(*state, commit, "/5");
    assert_int_equal(((const char *)g_bytes_get_data(bytes, NULL))[4 * WS_BLOCK_SIZE], 0);
}

static void
old_blocks_under_another_name_are_read(void **state)
{
    g_autofree char *parent = build_base(*state);
    debugfs("work", "ln 1 swap\nunlink 1\nln 2 1\nunlink 2\nln swap 2\nunlink swap\n");
    make_layer("layer", "base", "work");
    g_autofree char *commit = capture_on(*state, STRINGS("base", "layer"), parent, 1, NULL);
    assert_diff(*state, parent, commit, "M /1\nM /2\n");
}

static void
an_extent_that_becomes_unwritten_is_a_hole(void **state)
{
    g_autofree char *parent = build_base(*state);
    debugfs("work", "set_inode_field 3 block[4] 0x800a\n");
    make_layer("layer", "base", "work");
    g_autofree char *commit = capture_on(*state, STRINGS("base", "layer"), parent, 1, NULL);
    assert_diff(*state, parent, commit, "M /3\n");
    g_autoptr(WsEntry) file = look_up(*state, commit, "/3");
    assert_int_equal(g_array_index(file->holes, WsRange, 0).length, FILE_SIZE);
}

static void
edit_at_random(GRand *random)
{
    static const char *const edits[] = {
        "rm #\nwrite new #",
        "rm #",
        "punch # 2 5",
        "zap_block -f # -p 33 1",
        "sif # mode 0100600",
        "sif a/b/fifo uid #",
        "ea_set # user.a b",
        "sif # size 9000",
        "rm #\nmkdir #\nwrite new #/x",
        "fallocate # 12 20",
        "rm #\nsymlink # target",
    };
    g_autofree char *text = g_strnfill(FILE_SIZE, (char)g_rand_int_range(random, 'A', 'Z'));
    write_file("new", text, -1);
    for (int i = 0; i < 2; i++) {
        g_autofree char *name = g_strdup_printf("%d", g_rand_int_range(random, 0, FILE_COUNT));
        g_autofree char *request = g_strconcat("stat ", name, NULL);
        g_autoptr(GString) script =
            g_string_new(edits[g_rand_int_range(random, 0, G_N_ELEMENTS(edits))]);
        g_string_replace(script, "#", name, 0);
        if (strstr(run("debugfs", "-R", request, "work"), "Type: regular") == NULL)
            continue;
        debugfs("work", script->str);
    }
}

static void
an_incremental_commit_equals_a_full_read(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autofree char *parent = build_base(*state);
    const char *const *names = STRINGS("base", "l1", "l2", "l3", "l4", "l5", "l6", "l7", "l8");
    const char *layers[10] = {names[0]};
    guint parent_depth = 1;
    for (guint depth = 1; names[depth] != NULL; depth++) {
        run("cp", "work", "before");
        edit_at_random(random);
        make_layer(names[depth], "before", "work");
        layers[depth] = names[depth];

        WsCaptureStats stats;
        g_autofree char *incremental = capture_on(*state, layers, parent, parent_depth, &stats);
        g_autofree char *full = capture(*state, STRINGS("work"));
        assert_same_disk(*state, full, incremental);
        assert_true(stats.files_reused > 0);
        /* Every third layer is left without a commit, as if the daemon had fallen behind. */
        if (depth % 3 != 0) {
            g_free(parent);
            parent = g_steal_pointer(&incremental);
            parent_depth = depth + 1;
        }
    }
}

/* Each edit is all that sets its folder apart from the parent's. */
static void
no_change_hides_in_a_folder_that_looks_the_same(void **state)
{
    static const char *const edits[] = {
        "mkdir a/c\ncd a/c\nwrite new x\nwrite new y\nsymlink link target\nmkdir lost+found",
        "zap_block -f a/c/x -p 33 1",
        "sif a/c/x uid 7",
        "sif a/c/lost+found mode 040711",
        "ea_set -f large a/c/x user.a",
        "ea_set -f other a/c/x user.a",
        "ln a/c/y a/c/z\nunlink a/c/y",
        "ln a/c/z a/b/z\nsif a/c/z links_count 2",
        "ln a/b/z a/b/y\nunlink a/b/z",
        "unlink a/b/y\nsif a/c/z links_count 1",
        "rm a/c/link",
        "sif a/c mtime_extra 4",
    };
    g_autofree char *text = g_strnfill(FILE_SIZE, 'n');
    write_file("new", text, -1);
    write_file("large", text, 1000);
    text[0] = 'o';
    write_file("other", text, 1000);
    g_autofree char *parent = build_base(*state);
    for (gsize i = 0; i < G_N_ELEMENTS(edits); i++) {
        g_autofree char *layer = g_strdup_printf("layer%zu", i);
        run("cp", "work", "before");
        debugfs("work", edits[i]);
        make_layer(layer, "before", "work");
        g_autofree char *commit = capture_on(*state, STRINGS("before", layer), parent, 1, NULL);
        g_autofree char *full = capture(*state, STRINGS("work"));
        assert_same_disk(*state, full, commit);
        gboolean is_none = TRUE;
        assert_true(ws_diff_is_none(*state, parent, commit, &is_none, NULL));
        assert_false(is_none);
        g_free(parent);
        parent = g_steal_pointer(&commit);
    }
}

static void
a_chain_may_be_deep(void **state)
{
    g_autofree char *parent = build_base(*state);
    debugfs("work", "rm 7");
    make_layer("change", "base", "work");
    assert_true(ws_layer_create("empty", SMALL_DISK, NULL));
    const char *layers[401] = {"base", "change"};
    for (gsize i = 2; i + 1 < G_N_ELEMENTS(layers); i++)
        layers[i] = "empty";

    g_autofree char *commit = capture_on(*state, layers, parent, 1, NULL);
    assert_diff(*state, parent, commit, "D /7\n");
}

static void
block_maps_of_ext2_are_read(void **state)
{
    run("mkdir", "tree");
    g_autofree char *text = g_strnfill(20 * WS_BLOCK_SIZE + 1, 'x');
    write_file("tree/file", text, -1);
    run("mke2fs", "-q", "-b", "4096", "-I", "256", "-O", "none,ext_attr", "-d", "tree", "disk",
        "16M");
    g_autofree char *commit = capture(*state, STRINGS("disk"));
    assert_text(*state, commit, "/file", text);
}

static void
a_commit_says_where_it_came_from(void **state)
{
    g_autofree char *parent = build_base(*state);
    WsCaptureRequest request = capture_request(STRINGS("base"));
    request.confine = ws_sandbox_check(NULL);
    request.ref = "workspaces/w/1";
    request.history_parent = parent;
    request.subject = "after \xff";
    request.time = 86400;
    request.workspace_id = "w";
    request.plan_json = "{}";
    g_autofree char *commit = ws_capture(*state, &request, NULL, NULL, NULL);
    assert_non_null(commit);

    const char *log = run("ostree", "--repo=repo", "log", request.ref);
    for (const char *const *part = STRINGS(commit, parent, "after ", "1970-01-02"); *part; part++)
        assert_contains(log, *part);
    g_autoptr(GVariant) metadata = ws_commit_load_metadata(*state, commit, NULL);
    g_autofree char *printed = g_variant_print(metadata, FALSE);
    assert_string_equal(printed,
                        "{'workspaced.format': <'1'>, 'workspaced.architecture': <'" WS_ARCHITECTURE
                        "'>, 'workspaced.workspace': <'w'>, 'workspaced.plan': <'{}'>}");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(an_untouched_disk_is_not_read),
        store_test(a_write_that_keeps_size_and_times_is_seen),
        store_test(a_change_that_only_a_side_file_holds_is_seen),
        store_test(a_discard_counts_as_a_write),
        store_test(old_blocks_under_another_name_are_read),
        store_test(an_extent_that_becomes_unwritten_is_a_hole),
        store_test(an_incremental_commit_equals_a_full_read),
        store_test(no_change_hides_in_a_folder_that_looks_the_same),
        store_test(a_chain_may_be_deep),
        store_test(block_maps_of_ext2_are_read),
        store_test(a_commit_says_where_it_came_from),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
