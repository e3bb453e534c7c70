#include "tests/unit/snapshots/layout.h"

#include <locale.h>
#include <unistd.h>

static char *
import(WsStore *store, const char *const *layers)
{
    write_image(PLAIN_CONFIG, layers);
    g_autoptr(WsImage) image = get_image(store, "oci:image");
    return g_strdup(image->commit);
}

static char *
import_two(WsStore *store, const char *const *lower, const char *const *upper)
{
    write_tar("lower", lower);
    write_tar("upper", upper);
    return import(store, STRINGS("lower", "upper"));
}

/* A capture can reuse an image's content only if both describe a file in the same way. */
static void
assert_disk_reads_back(WsStore *store, const char *commit)
{
    build_disk(store, commit, SMALL_DISK, "disk");
    g_autofree char *captured = capture(store, STRINGS("disk"));
    assert_same_disk(store, commit, captured);
}

static void
layers_may_be_plain_gzip_zstd_or_empty(void **state)
{
    static const int filters[] = {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD};
    const char *const *names = STRINGS("plain", "gzip", "zstd", "empty");
    for (gsize i = 0; i < G_N_ELEMENTS(filters); i++) {
        struct archive *tar = tar_begin(names[i], filters[i]);
        tar_add(tar, tar_header(names[i], S_IFREG | 0644), names[i]);
        tar_end(tar);
    }
    tar_end(tar_begin("empty", ARCHIVE_FILTER_GZIP));

    g_autofree char *commit = import(*state, names);
    assert_names(*state, commit, "/rootfs", "gzip plain zstd ");
    assert_text(*state, commit, "/rootfs/zstd", "zstd");
}

static void
later_layers_replace_and_merge(void **state)
{
    g_autofree char *commit = import_two(*state, STRINGS("a=old", "b/x=", "c=", "d/old="),
                                         STRINGS("a=new", "b=file", "c/", "d/", "d/new="));
    assert_text(*state, commit, "/rootfs/a", "new");
    assert_text(*state, commit, "/rootfs/b", "file");
    assert_names(*state, commit, "/rootfs/c", "");
    assert_names(*state, commit, "/rootfs/d", "new old ");
}

static void
whiteouts_hide_only_lower_layers(void **state)
{
    g_autofree char *commit =
        import_two(*state, STRINGS("gone=", "tree/x=", "kept=", "opaque/old=", "opaque/sub/old="),
                   STRINGS(".wh.gone=", ".wh.tree=", "own=", ".wh.own=", ".wh.never=", ".wh...=",
                           "opaque/sub/before=", "opaque/.wh..wh..opq=", "opaque/after="));
    assert_names(*state, commit, "/rootfs", "kept opaque own ");
    assert_names(*state, commit, "/rootfs/opaque", "after sub ");
    assert_names(*state, commit, "/rootfs/opaque/sub", "before ");
}

static void
hard_links_keep_the_file_that_they_were_made_to(void **state)
{
    g_autofree char *commit = import_two(*state, STRINGS("z=old", "b => z", "c=", "d => c"),
                                         STRINGS("a => ./b", "z=new", ".wh.c="));
    g_autoptr(WsEntry) a = look_up(*state, commit, "/rootfs/a");
    g_autoptr(WsEntry) b = look_up(*state, commit, "/rootfs/b");
    g_autoptr(WsEntry) d = look_up(*state, commit, "/rootfs/d");
    assert_non_null(a->link_group);
    assert_string_equal(a->link_group, b->link_group);
    assert_null(d->link_group);
    assert_text(*state, commit, "/rootfs/a", "old");
    assert_text(*state, commit, "/rootfs/z", "new");
    assert_disk_reads_back(*state, commit);
}

static void
no_path_leaves_the_image(void **state)
{
    g_autofree char *commit = import_two(
        *state,
        STRINGS("../../dots=", "/absolute=", "up -> ../../..", "root -> /", "in -> ../volumes"),
        STRINGS("up/through-up=", "root/through-root=", "in/x=", "hard => ../../dots",
                "../.wh.docker=", "up/.wh.docker="));
    assert_names(*state, commit, "/", "docker rootfs volumes ");
    assert_names(*state, commit, "/volumes", "");
    assert_names(*state, commit, "/rootfs",
                 "absolute dots hard in root through-root through-up up volumes ");
    assert_names(*state, commit, "/rootfs/volumes", "x ");
}

static void
impossible_layers_are_refused(void **state)
{
    g_autofree char *long_name = g_strnfill(WS_MAX_NAME + 1, 'a');
    g_autoptr(GString) deep = g_string_new(NULL);
    for (int i = 0; i <= WS_MAX_DEPTH; i++)
        g_string_append(deep, "a/");
    const char *const *cases[] = {
        STRINGS("not a file in the image", "a => /etc/passwd"),
        STRINGS("not a file in the image", "a/", "b => a"),
        STRINGS("in a loop", "a -> b", "b -> a", "a/x="),
        STRINGS("not a folder", "a=", "a/x="),
        STRINGS("must be a folder", ".. -> /etc"),
        STRINGS("too long", long_name),
        STRINGS("too deeply", deep->str),
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_tar("layer", cases[i] + 1);
        write_image(PLAIN_CONFIG, STRINGS("layer"));
        g_autoptr(GError) error = get_image_error(*state, "oci:image");
        assert_error(error, WS_ERROR_INVALID, cases[i][0]);
    }
}

static void
a_layer_that_is_cut_short_is_refused(void **state)
{
    write_tar("layer", STRINGS("file=some text"));
    assert_int_equal(truncate("layer", 512 + 4), 0);
    write_image(PLAIN_CONFIG, STRINGS("layer"));
    g_autoptr(GError) error = get_image_error(*state, "oci:image");
    assert_error(error, WS_ERROR_CORRUPT, "not a sound tar file");
}

static void
attributes_come_from_the_headers(void **state)
{
    static const char acl[] = "\2\0\0\0\1\0\6\0\0\0\0\0\4\0\4\0\0\0\0\0\40\0\0\0\0\0\0\0";
    struct archive *tar = tar_begin("layer", ARCHIVE_FILTER_NONE);
    struct archive_entry *header = tar_header("ping", S_IFREG | 04750);
    archive_entry_set_uid(header, 100000);
    archive_entry_set_mtime(header, 1700000000, 123456789);
    archive_entry_xattr_add_entry(header, "security.capability", "\1\0\0\2", 4);
    archive_entry_xattr_add_entry(header, "system.posix_acl_access", acl, sizeof acl - 1);
    archive_entry_xattr_add_entry(header, "com.apple.quarantine", "x", 1);
    tar_add(tar, header, "ping");
    header = tar_header("null", S_IFCHR | 0666);
    archive_entry_set_rdevmajor(header, 1);
    archive_entry_set_rdevminor(header, 3);
    tar_add(tar, header, NULL);
    tar_end(tar);

    g_autofree char *commit = import(*state, STRINGS("layer"));
    g_autoptr(WsEntry) ping = look_up(*state, commit, "/rootfs/ping");
    g_autoptr(WsEntry) null = look_up(*state, commit, "/rootfs/null");
    assert_int_equal(ping->mode, S_IFREG | 04750);
    assert_int_equal(ping->uid, 100000);
    assert_int_equal(ping->mtime_ns, 123456789);
    assert_int_equal(ws_entry_count_xattrs(ping), 2);
    assert_int_equal(null->device_minor, 3);
    assert_disk_reads_back(*state, commit);
}

static void
names_keep_their_bytes_in_any_locale(void **state)
{
    write_file("e\xcc\x81", "", 0);
    write_file("\xff", "", 0);
    run("env", "LC_ALL=C.UTF-8", "tar", "--format=pax", "-cf", "layer", "e\xcc\x81", "\xff");
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    g_autofree char *commit = import(*state, STRINGS("layer"));
    setlocale(LC_CTYPE, "C");
    assert_names(*state, commit, "/rootfs", "e\xcc\x81 \xff ");
}

static void
sparse_files_stay_sparse(void **state)
{
    run("truncate", "-s", "1T", "vast", "void");
    run("truncate", "-s", "20000", "small");
    overwrite("vast", 5 * MIB, "data", 4);
    overwrite("small", 9000, "data", 4);
    run("tar", "--sparse", "--format=pax", "-cf", "layer", "vast", "void", "small");

    g_autofree char *commit = import(*state, STRINGS("layer"));
    g_autoptr(GBytes) small = read_bytes(*state, commit, "/rootfs/small");
    assert_int_equal(g_bytes_get_size(small), 20000);
    assert_memory_equal((const char *)g_bytes_get_data(small, NULL) + 8999, "\0data", 6);
    assert_string_equal(run("ostree", "--repo=repo", "cat", commit, "/rootfs/vast"), "data");
    assert_disk_reads_back(*state, commit);
    assert_contains(debugfs("disk", "stat /rootfs/void"), "Size: 1099511627776");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(layers_may_be_plain_gzip_zstd_or_empty),
        store_test(later_layers_replace_and_merge),
        store_test(whiteouts_hide_only_lower_layers),
        store_test(hard_links_keep_the_file_that_they_were_made_to),
        store_test(no_path_leaves_the_image),
        store_test(impossible_layers_are_refused),
        store_test(a_layer_that_is_cut_short_is_refused),
        store_test(attributes_come_from_the_headers),
        store_test(names_keep_their_bytes_in_any_locale),
        store_test(sparse_files_stay_sparse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
