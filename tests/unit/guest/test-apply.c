#include "tests/unit/snapshots/model.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file-order.h"
#include "common/process.h"
#include "guest/server/apply.h"
#include "snapshots/file-orders.h"
#include "snapshots/stream/content.h"

#define ACL_NAME "system.posix_acl_access"
#define apply_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

static int
setup(void **state)
{
    return store_setup(state) == 0 ? g_mkdir("disk", 0755) : -1;
}

static int
teardown(void **state)
{
    /* It complains of links and devices, but does the rest. */
    G_GNUC_UNUSED gboolean is_clean =
        ws_process_run(STRINGS("chattr", "-R", "-f", "-ia", "disk"), NULL, NULL, NULL);
    return store_teardown(state);
}

static void
need_root_and_ext4_features(void)
{
    write_file("probe", "", 0);
    ws_autofd int fd = open("probe", O_RDONLY | O_CLOEXEC);
    int flags = 0;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 || (flags & FS_EXTENT_FL) == 0 ||
        ioctl(fd, FS_IOC_SETFLAGS, &(int){flags | FS_IMMUTABLE_FL}) < 0 ||
        ioctl(fd, FS_IOC_SETFLAGS, &flags) < 0 || fchown(fd, G_MAXINT, G_MAXINT) < 0 ||
        fsetxattr(fd, "trusted.a", "", 0, 0) < 0 || mknod("null", S_IFCHR, makedev(1, 3)) < 0) {
        print_message("owners, devices and inode flags need root, and a scratch folder on ext4\n");
        skip();
    }
}

static char *
commit_as_own(WsStore *store, Model *model)
{
    for (guint i = 0; i < model->items->len; i++) {
        ((Item *)model->items->pdata[i])->entry->uid = getuid();
        ((Item *)model->items->pdata[i])->entry->gid = getgid();
    }
    return model_commit(model, store);
}

static void
write_orders(WsStore *store, const char *from, const char *to)
{
    g_autoptr(GPtrArray) changes = ws_diff(store, from, to, NULL, NULL, NULL);
    ws_autofd int fd = open("orders", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(ws_file_orders_write(store, changes, fd, NULL, NULL));
}

static GError *
apply_orders(void)
{
    GError *error = NULL;
    ws_autofd int here = open(".", O_RDONLY | O_CLOEXEC);
    ws_autofd int fd = open("orders", O_RDONLY | O_CLOEXEC);
    mode_t mask = umask(022);
    gboolean is_done = ws_apply("disk", fd, &error);
    umask(mask);
    assert_int_equal(fchdir(here), 0);
    assert_int_equal(is_done, error == NULL);
    return error;
}

static GError *
apply_own(WsStore *store, Model *old, Model *new)
{
    g_autofree char *from = commit_as_own(store, old);
    g_autofree char *to = commit_as_own(store, new);
    write_orders(store, from, to);
    return apply_orders();
}

static void
assert_data(int fd, const Item *file)
{
    const guint8 *stored = g_bytes_get_data(file->stored, NULL);
    gboolean is_packed = ws_content_is_packed(file->entry);
    for (guint64 i = 0, used = 0; i <= ws_entry_count_holes(file->entry); i++) {
        WsRange range = ws_content_data_range(file->entry, i);
        g_autofree guint8 *actual = g_malloc(range.length + 1);
        if (range.length == 0)
            continue;
        assert_int_equal(pread(fd, actual, range.length, (off_t)range.offset), range.length);
        assert_memory_equal(actual, stored + (is_packed ? used : range.offset), range.length);
        assert_int_equal(lseek(fd, (off_t)range.offset, SEEK_HOLE), range.offset + range.length);
        used += range.length;
    }
}

/* The kernel makes an ACL agree with the mode, which a random one does not. */
static void
assert_xattrs(const char *path, const WsEntry *entry)
{
    gsize names_size = 0;
    for (guint i = 0; i < ws_entry_count_xattrs(entry); i++) {
        const WsXattr *xattr = &g_array_index(entry->xattrs, WsXattr, i);
        char value[WS_BLOCK_SIZE];
        gsize size = g_bytes_get_size(xattr->value);
        assert_int_equal(lgetxattr(path, xattr->name, value, sizeof value), size);
        if (!g_str_equal(xattr->name, ACL_NAME))
            assert_memory_equal(value, g_bytes_get_data(xattr->value, NULL), size);
        names_size += strlen(xattr->name) + 1;
    }
    /* SELinux labels every file. */
    if (lgetxattr(path, "security.selinux", NULL, 0) < 0)
        assert_int_equal(llistxattr(path, NULL, 0), names_size);
}

static guint
count_names(const Model *model, const char *group)
{
    guint count = 0;
    for (guint i = 0; group != NULL && i < model->items->len; i++)
        count += g_strcmp0(((Item *)model->items->pdata[i])->entry->link_group, group) == 0;
    return MAX(count, 1);
}

static void
assert_item(const Model *model, const Item *item)
{
    const WsEntry *entry = item->entry;
    g_autofree char *path = g_strconcat("disk", item->path, NULL);
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    assert_int_equal(status.st_mode, S_ISLNK(entry->mode) ? S_IFLNK | 0777 : entry->mode);
    assert_int_equal(status.st_uid, entry->uid);
    assert_int_equal(status.st_gid, entry->gid);
    assert_int_equal(status.st_rdev, makedev(entry->device_major, entry->device_minor));
    assert_xattrs(path, entry);
    if (!S_ISDIR(entry->mode)) {
        assert_int_equal(status.st_mtim.tv_sec, entry->mtime_s);
        assert_int_equal(status.st_mtim.tv_nsec, entry->mtime_ns);
        assert_int_equal(status.st_nlink, count_names(model, entry->link_group));
    }
    g_autofree char *target = g_file_read_link(path, NULL);
    assert_int_equal(g_strcmp0(target, entry->link_target), 0);
    if (!S_ISREG(entry->mode) && !S_ISDIR(entry->mode))
        return;

    ws_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    guint32 flags = 0;
    ioctl(fd, FS_IOC_GETFLAGS, &flags);
    assert_int_equal(flags & WS_INODE_FLAGS, entry->flags);
    if (S_ISREG(entry->mode)) {
        assert_int_equal(status.st_size, entry->size);
        assert_data(fd, item);
    }
}

static void
assert_disk_holds(const Model *model)
{
    for (guint i = 1; i < model->items->len; i++)
        assert_item(model, model->items->pdata[i]);
    assert_int_equal(strlen(run("find", "disk", "-printf", ".")), model->items->len);
}

static void
assert_becomes(WsStore *store, Model *old, Model *new)
{
    g_autoptr(GError) error = apply_own(store, old, new);
    assert_no_error(error);
    assert_disk_holds(new);
}

static void
files_are_added_replaced_and_removed(void **state)
{
    g_autoptr(Model) none = model_new();
    g_autoptr(Model) one = model_of("/a/", "/a/b/", "/a/b/x=1", "/a.b=", "/c=old", "/d -> c",
                                    "/e=linked", "/a/e => /e", "/\xff\n=odd");
    g_autoptr(Model) other = model_of("/a=file", "/c/", "/c/x=2", "/d=no link", "/e -> a");
    model_add_sparse(one, "/vast", MIB * MIB);
    model_add(one, "/pipe", S_IFIFO | 0666);
    model_find(one, "/a/b")->entry->mtime_s = 1234;

    assert_becomes(*state, none, one);
    GStatBuf status;
    assert_int_equal(g_stat("disk/a/b", &status), 0);
    assert_int_equal(status.st_mtime, 1234);
    assert_int_equal(g_stat("disk/vast", &status), 0);
    assert_in_range(status.st_blocks * 512, 1, MIB);
    assert_becomes(*state, one, other);
    assert_becomes(*state, other, one);
    assert_becomes(*state, one, none);
}

static void
no_link_is_followed(void **state)
{
    g_autoptr(Model) old = model_of("/dir/", "/dir/x=old");
    g_autoptr(Model) changed = model_of("/dir/", "/dir/x=new");
    g_autoptr(Model) removed = model_of("/dir/");
    g_autoptr(Model) private = model_of("/dir/", "/dir/x=old");
    model_find(private, "/dir")->entry->mode = S_IFDIR | 0700;
    run("mkdir", "-m", "755", "outside");
    write_file("outside/x", "untouched", -1);
    assert_int_equal(symlink("../outside", "disk/dir"), 0);

    Model *const cases[] = {changed, removed, private};
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = apply_own(*state, old, cases[i]);
        assert_non_null(error);
        assert_contains(error->message, "disk:/dir");
    }
    assert_string_equal(run("stat", "-c", "%a", "outside"), "755\n");

    g_autoptr(Model) file = model_of("/dir=file");
    g_autoptr(Model) none = model_new();
    assert_int_equal(g_unlink("disk/dir"), 0);
    assert_int_equal(symlink("../outside/x", "disk/dir"), 0);
    assert_becomes(*state, none, file);
    assert_string_equal(run("cat", "outside/x"), "untouched");
}

static void
a_file_is_not_taken_for_a_folder(void **state)
{
    g_autoptr(Model) none = model_new();
    g_autoptr(Model) file = model_of("/a=text");
    g_autoptr(Model) folder = model_of("/a/");
    assert_becomes(*state, none, file);
    g_autoptr(GError) error = apply_own(*state, none, folder);
    assert_non_null(error);
    assert_contains(error->message, "disk:/a: Not a directory");
    assert_disk_holds(file);
}

static void
only_what_is_named_is_removed(void **state)
{
    g_autoptr(Model) none = model_new();
    g_autoptr(Model) old = model_of("/dir/", "/dir/x=");
    assert_becomes(*state, old, none);
    assert_becomes(*state, none, old);
    write_file("disk/dir/later", "", 0);
    g_autoptr(GError) error = apply_own(*state, old, none);
    assert_non_null(error);
    assert_contains(error->message, "disk:/dir: Directory not empty");
    assert_string_equal(run("ls", "-A", "disk/dir"), "later\n");
}

static void
orders_that_are_cut_short_leave_the_old_file(void **state)
{
    g_autoptr(Model) none = model_new();
    g_autoptr(Model) old = model_of("/file=old");
    g_autoptr(Model) new = model_of("/file=new");
    assert_becomes(*state, none, old);
    g_autofree char *from = commit_as_own(*state, old);
    g_autofree char *to = commit_as_own(*state, new);
    write_orders(*state, from, to);
    GStatBuf status;
    assert_int_equal(g_stat("orders", &status), 0);
    for (off_t size = status.st_size - 1; size > 0; size--) {
        assert_int_equal(truncate("orders", size), 0);
        g_autoptr(GError) error = apply_orders();
        assert_non_null(error);
        assert_item(old, model_find(old, "/file"));
    }
    assert_disk_holds(old);
}

static void
a_path_cannot_leave_the_disk(void **state)
{
    write_file("outside", "", 0);
    for (const char *const *path = STRINGS("/../outside", "", "relative"); *path != NULL; path++) {
        ws_autofd int fd = open("orders", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        WsFileOrder order = {.path = *path,
                             .link_target = "",
                             .first_name = "",
                             .xattrs = g_variant_new_parsed("@a(ayay) []"),
                             .ranges = g_variant_new_parsed("@a(tt) []")};
        assert_true(ws_file_order_write(fd, &order));
        g_autoptr(GError) error = apply_orders();
        assert_error(error, WS_ERROR_CORRUPT, "not a path on the disk");
    }
    assert_true(g_file_test("outside", G_FILE_TEST_EXISTS));

    write_file("orders", "\xff\xff\xff\xff", -1);
    g_autoptr(GError) error = apply_orders();
    assert_error(error, WS_ERROR_CORRUPT, "too large");
}

static void
locks_are_no_obstacle_and_nothing_is_inherited(void **state)
{
    need_root_and_ext4_features();
    g_autoptr(Model) none = model_new();
    g_autoptr(Model) old = model_of("/dir/", "/dir/file=old", "/dir/gone=");
    g_autoptr(Model) new = model_of("/dir/", "/dir/file=new", "/dir/ping=");
    for (int i = 0; i < 2; i++) {
        WsEntry *folder = model_find(i == 0 ? old : new, "/dir")->entry;
        folder->flags = FS_IMMUTABLE_FL | FS_NODUMP_FL;
        ws_entry_set_xattr(folder, "system.posix_acl_default", SAMPLE_ACL, sizeof SAMPLE_ACL - 1);
    }
    model_find(old, "")->entry->flags = FS_IMMUTABLE_FL;
    model_find(old, "/dir/gone")->entry->flags = FS_APPEND_FL;
    model_find(old, "/dir/file")->entry->flags = FS_IMMUTABLE_FL;
    model_add_hard_link(old, "/dir/link", "/dir/file");
    WsEntry *program = model_find(new, "/dir/ping")->entry;
    program->mode = S_IFREG | 06755;
    ws_entry_set_xattr(program, "security.capability", SAMPLE_CAPABILITY,
                       sizeof SAMPLE_CAPABILITY - 1);

    assert_becomes(*state, none, old);
    assert_item(old, model_find(old, ""));
    assert_becomes(*state, old, new);
    assert_item(new, model_find(new, ""));
}

static void
random_changes_arrive_whole(void **state)
{
    need_root_and_ext4_features();
    g_autoptr(Model) none = model_new();
    g_autofree char *empty = model_commit(none, *state);
    for (guint32 seed = 1; seed <= 4; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Model) model = model_new();
        model_add_random(model, random, 80);
        g_autofree char *first = model_commit(model, *state);
        model_edit_at_random(model, random, 30);
        g_autofree char *second = model_commit(model, *state);

        const char *const steps[] = {empty, first, second, empty};
        for (gsize i = 1; i < G_N_ELEMENTS(steps); i++) {
            write_orders(*state, steps[i - 1], steps[i]);
            g_autoptr(GError) error = apply_orders();
            assert_no_error(error);
            if (i > 1)
                assert_disk_holds(steps[i] == second ? model : none);
        }
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        apply_test(files_are_added_replaced_and_removed),
        apply_test(no_link_is_followed),
        apply_test(a_file_is_not_taken_for_a_folder),
        apply_test(only_what_is_named_is_removed),
        apply_test(orders_that_are_cut_short_leave_the_old_file),
        apply_test(a_path_cannot_leave_the_disk),
        apply_test(locks_are_no_obstacle_and_nothing_is_inherited),
        apply_test(random_changes_arrive_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
