#include "snapshots/archive.h"

#include <fcntl.h>

#include "common/fd.h"
#include "tests/unit/snapshots/layout.h"
#include "tests/unit/snapshots/model.h"

#define CONFIG                                                                                     \
    "{\"os\": \"linux\", \"architecture\": \"" WS_ARCHITECTURE "\", \"history\": [{}, {}], "       \
    "\"config\": {\"User\": \"dev\", \"OnBuild\": [\"RUN true\"]}}"

static int
create(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

static WsImage *
image_of(WsStore *store, Model *model)
{
    g_autofree char *commit = model_commit(model, store);
    WsImage *image = ws_image_from_commit(store, commit, CONFIG, NULL);
    assert_non_null(image);
    return image;
}

static void
an_image_comes_back_as_it_was_and_is_the_same_each_time(void **state)
{
    g_autoptr(Model) model =
        model_of("/rootfs/", "/rootfs/bin/", "/rootfs/caf\xc3\xa9\xff=x",
                 "/rootfs/empty=", "/rootfs/link -> /no/\xfe", "/rootfs/link2 => /rootfs/link");
    WsEntry *ping = model_add_text(model, "/rootfs/bin/ping", "ping");
    ping->mode = S_IFREG | 04711;
    ping->uid = 3000000000;
    ping->gid = 5;
    ping->mtime_s = 1234567890;
    ping->mtime_ns = 5;
    ws_entry_set_xattr(ping, "security.capability", SAMPLE_CAPABILITY,
                       sizeof SAMPLE_CAPABILITY - 1);
    model_add_hard_link(model, "/rootfs/pong", "/rootfs/bin/ping");
    model_add(model, "/rootfs/null", S_IFCHR | 0666)->entry->device_major = 1;
    model_add(model, "/rootfs/fifo", S_IFIFO | 0600);
    model_add(model, "/rootfs/socket", S_IFSOCK | 0600);
    model_add_sparse(model, "/rootfs/holes", MIB);
    g_autoptr(WsImage) image = image_of(*state, model);

    for (const char *const *name = STRINGS("first", "second"); *name != NULL; name++) {
        ws_autofd int fd = create(*name);
        assert_true(ws_archive_image(*state, image, "example.test/a:b", fd, NULL, NULL));
    }
    run("cmp", "first", "second");
    assert_contains(run("tar", "-xOf", "first", "manifest.json"), "[\"example.test/a:b\"]");

    g_autoptr(WsImage) back = get_image(*state, "docker-archive:first");
    assert_diff(*state, image->commit, back->commit, "M /rootfs/holes\nD /rootfs/socket\n");
    g_autoptr(WsEntry) pong = look_up(*state, back->commit, "/rootfs/pong");
    assert_true(ws_entry_same_time(pong, ping) && pong->link_group != NULL);
    g_autoptr(GBytes) sparse = read_bytes(*state, image->commit, "/rootfs/holes");
    g_autoptr(GBytes) filled = read_bytes(*state, back->commit, "/rootfs/holes");
    assert_true(g_bytes_equal(sparse, filled));
    g_autofree char *config = ws_image_load_config(*state, back, NULL);
    assert_contains(config, "RUN true");
    assert_null(strstr(config, "history"));
}

static void
an_image_of_huge_holes_is_refused(void **state)
{
    g_autoptr(Model) model = model_of("/rootfs/");
    model_add_sparse(model, "/rootfs/lastlog", 100000 * MIB);
    g_autoptr(WsImage) image = image_of(*state, model);
    ws_autofd int fd = create("image");
    g_autoptr(GError) error = NULL;
    assert_false(ws_archive_image(*state, image, "a:b", fd, NULL, &error));
    assert_error(error, WS_ERROR_UNSUPPORTED, "/lastlog: the image's sparse files");
}

static void
a_folder_keeps_its_links_and_holes_and_has_no_devices(void **state)
{
    g_autoptr(Model) model =
        model_of("/a=first", "/f/", "/f/b => /a", "/f/sub/", "/f/sub/c => /a", "/f/z -> sub");
    model_add(model, "/f/null", S_IFCHR | 0666);
    model_add_sparse(model, "/f/holes", 1000 * MIB);
    WsEntry *blank = model_add(model, "/f/blank", S_IFREG | 0600)->entry;
    blank->size = 1000 * MIB;
    ws_entry_add_hole(blank, 0, blank->size);
    g_autofree char *commit = model_commit(model, *state);
    ws_autofd int fd = create("f.tar");
    assert_true(ws_archive_folder(*state, commit, "/f", fd, NULL, NULL));

    assert_true(lseek(fd, 0, SEEK_END) < (off_t)MIB);
    assert_string_equal(run("tar", "-tf", "f.tar"),
                        "./\n./b\n./blank\n./holes\n./sub/\n./sub/c\n./z\n");
    assert_string_equal(run("sh", "-ec",
                            "mkdir f; cd f; tar -xf ../f.tar; test b -ef z/c; cat b; "
                            "tail -c 1 holes; stat -c %s holes blank"),
                        "firstx1048576000\n1048576000\n");

    g_autoptr(GError) error = NULL;
    assert_false(ws_archive_folder(*state, commit, "/f/z", fd, NULL, &error));
    assert_error(error, WS_ERROR_INVALID, "not a folder");
    g_clear_error(&error);
    ws_autofd int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    assert_false(ws_archive_folder(*state, commit, "/f", full, NULL, &error));
    assert_error(error, WS_ERROR_FAILED, "No space left");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(an_image_comes_back_as_it_was_and_is_the_same_each_time),
        store_test(an_image_of_huge_holes_is_refused),
        store_test(a_folder_keeps_its_links_and_holes_and_has_no_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
