#include "tests/unit/snapshots/fixture.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/files.h"
#include "common/process.h"
#include "common/sandbox.h"
#include "snapshots/diff.h"

static WsScratch *scratch;
static char *last_output;

int
store_setup(void **state)
{
    scratch = ws_scratch_new(g_get_tmp_dir(), NULL);
    *state = scratch != NULL && chdir(scratch) == 0 ? ws_store_open("repo", NULL) : NULL;
    return *state == NULL ? -1 : 0;
}

int
store_teardown(void **state)
{
    ws_store_free(*state);
    g_clear_pointer(&last_output, g_free);
    g_clear_pointer(&scratch, ws_scratch_free);
    return chdir("/");
}

const char *
run_argv(const char *const *argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) output = NULL;
    if (!ws_process_run(argv, &output, NULL, &error))
        fail_msg("%s", error->message);
    gsize size = 0;
    const char *text = g_bytes_get_data(output, &size);
    g_free(last_output);
    last_output = g_strndup(size == 0 ? "" : text, size);
    return last_output;
}

void
write_file(const char *path, const void *data, gssize size)
{
    ws_autofd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_true(ws_fd_write_all(fd, data, size < 0 ? strlen(data) : (gsize)size));
}

void
overwrite(const char *path, guint64 offset, const void *data, gsize size)
{
    ws_autofd int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, data, size, (off_t)offset), size);
}

const char *
debugfs(const char *disk, const char *script)
{
    write_file("script", script, -1);
    return run("debugfs", "-w", "-f", "script", disk);
}

guint64
locate_block(const char *disk, const char *path, guint block)
{
    g_autofree char *request = g_strdup_printf("bmap %s %u", path, block);
    guint64 number = g_ascii_strtoull(run("debugfs", "-R", request, disk), NULL, 10);
    assert_int_not_equal(number, 0);
    return number * WS_BLOCK_SIZE;
}

void
assert_sound(const char *disk)
{
    /* Some of its complaints do not change its exit status. */
    const char *said = run("e2fsck", "-fn", disk);
    if (strstr(said, "? no") != NULL)
        fail_msg("%s", said);
}

void
build_disk(WsStore *store, const char *commit, guint64 size, const char *path)
{
    g_autoptr(GError) error = NULL;
    if (!ws_disk_build(store, commit, NULL, size, path, NULL, NULL, &error))
        fail_msg("%s", error->message);
    assert_sound(path);
}

char *
commit_edit(WsStore *store, const char *commit, const WsEdit *edit)
{
    g_autoptr(GError) error = NULL;
    unlink("edited");
    if (!ws_disk_build(store, commit, edit, SMALL_DISK, "edited", NULL, NULL, &error))
        fail_msg("%s", error->message);
    assert_sound("edited");
    return capture(store, STRINGS("edited"));
}

void
make_layer(const char *layer, const char *before, const char *after)
{
    run("qemu-img", "create", "-f", "qcow2", "-o", "cluster_size=16k", "-F", "raw", "-b", after,
        layer);
    run("qemu-img", "rebase", "-F", "raw", "-b", before, layer);
}

WsRewrite
rewrite_request(const char *const *layers, guint64 size, const char *path)
{
    return (WsRewrite){layers, size, path, READER_PATH, ws_sandbox_check(NULL), NULL};
}

WsCaptureRequest
capture_request(const char *const *layers)
{
    return (WsCaptureRequest){.layers = layers, .reader_path = READER_PATH, .ref = "captured"};
}

char *
capture(WsStore *store, const char *const *layers)
{
    g_autoptr(GError) error = NULL;
    WsCaptureRequest request = capture_request(layers);
    char *commit = ws_capture(store, &request, NULL, NULL, &error);
    assert_no_error(error);
    return commit;
}

GError *
capture_error(WsStore *store, const char *const *layers)
{
    GError *error = NULL;
    WsCaptureRequest request = capture_request(layers);
    assert_null(ws_capture(store, &request, NULL, NULL, &error));
    assert_false(g_file_test("repo/refs/heads/captured", G_FILE_TEST_EXISTS));
    return error;
}

char *
object_path(const char *checksum, const char *type)
{
    return g_strdup_printf("repo/objects/%.2s/%s.%s", checksum, checksum + 2, type);
}

static WsTree *
open_tree(WsStore *store, const char *commit)
{
    g_autoptr(GError) error = NULL;
    WsTree *tree = ws_tree_open(store, commit, &error);
    assert_no_error(error);
    return tree;
}

WsEntry *
look_up(WsStore *store, const char *commit, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsTree) tree = open_tree(store, commit);
    WsEntry *entry = ws_tree_lookup(tree, path, &error);
    assert_no_error(error);
    assert_non_null(entry);
    return entry;
}

GBytes *
read_bytes(WsStore *store, const char *commit, const char *path)
{
    g_autoptr(GError) error = NULL;
    WsTree *tree = open_tree(store, commit);
    g_autoptr(GInputStream) input = ws_tree_read(tree, path, &error);
    ws_tree_free(tree);
    assert_no_error(error);

    g_autoptr(GOutputStream) output = g_memory_output_stream_new_resizable();
    g_output_stream_splice(output, input, G_OUTPUT_STREAM_SPLICE_CLOSE_TARGET, NULL, &error);
    assert_no_error(error);
    return g_memory_output_stream_steal_as_bytes(G_MEMORY_OUTPUT_STREAM(output));
}

void
assert_text(WsStore *store, const char *commit, const char *path, const char *expected)
{
    g_autoptr(GBytes) bytes = read_bytes(store, commit, path);
    assert_int_equal(g_bytes_get_size(bytes), strlen(expected));
    assert_memory_equal(g_bytes_get_data(bytes, NULL), expected, strlen(expected));
}

void
assert_names(WsStore *store, const char *commit, const char *path, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsTree) tree = open_tree(store, commit);
    g_autoptr(GPtrArray) entries = ws_tree_list(tree, path, &error);
    assert_no_error(error);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++)
        g_string_append_printf(names, "%s ", ((WsEntry *)entries->pdata[i])->name);
    assert_string_equal(names->str, expected);
}

void
assert_changes(const GPtrArray *changes, const char *expected)
{
    static const char letters[] = "AMD";
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < changes->len; i++) {
        const WsChange *change = changes->pdata[i];
        g_string_append_printf(lines, "%c %s%s\n", letters[change->kind], change->path,
                               change->is_folder ? "/" : "");
    }
    assert_string_equal(lines->str, expected);
}

void
assert_diff(WsStore *store, const char *from, const char *to, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) changes = ws_diff(store, from, to, NULL, NULL, &error);
    assert_no_error(error);
    assert_changes(changes, expected);
}

void
assert_same_disk(WsStore *store, const char *a, const char *b)
{
    assert_diff(store, a, b, "");
    g_autoptr(WsEntry) left = look_up(store, a, "/");
    g_autoptr(WsEntry) right = look_up(store, b, "/");
    assert_string_equal(left->object, right->object);
}
