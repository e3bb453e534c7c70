#include "devcontainer/files.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "tests/unit/scratch.h"

static void
shell(const char *line)
{
    int status = 0;
    assert_true(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", (char *)line, NULL}, NULL,
                             G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL, &status, NULL));
    assert_int_equal(status, 0);
}

static void
assert_texts(WsFiles *files)
{
    static const char *const texts[][2] = {
        {"a/text", "hello"},       {"./a//text", "hello"},   {"hard", "hello"}, {"a/b/up", "hello"},
        {"deep/../text", "hello"}, {"caf\xc3\xa9\xff", "x"}, {"empty", ""},     {"wide", "hi"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *text = ws_files_read_text(files, texts[i][0], &error);
        assert_no_error(error);
        assert_string_equal(text, texts[i][1]);
        assert_true(ws_files_has(files, texts[i][0]));
    }
}

static void
assert_refusals(WsFiles *files)
{
    static const struct {
        const char *path;
        WsErrorCode code;
        const char *words;
    } cases[] = {
        {"missing", WS_ERROR_NOT_FOUND, "there is no missing"},
        {"a/text/below", WS_ERROR_NOT_FOUND, "there is no"},
        {"dangling", WS_ERROR_NOT_FOUND, "there is no"},
        {"a", WS_ERROR_INVALID, "not a regular file"},
        {"fifo", WS_ERROR_INVALID, "not a regular file"},
        {"loop", WS_ERROR_INVALID, "loop"},
        {"large", WS_ERROR_INVALID, "larger than 1 MiB"},
        {"../outside", WS_ERROR_DENIED, "leads out"},
        {"/a/text", WS_ERROR_DENIED, "leads out"},
        {"out/outside", WS_ERROR_DENIED, "through a symbolic link"},
        {"out/missing", WS_ERROR_DENIED, "through a symbolic link"},
        {"absolute", WS_ERROR_DENIED, "through a symbolic link"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(ws_files_read_text(files, cases[i].path, &error));
        assert_error(error, cases[i].code, cases[i].words);
        assert_int_equal(ws_files_has(files, cases[i].path), cases[i].code != WS_ERROR_NOT_FOUND);
    }
}

static void
a_folder_and_its_tar_file_read_alike(void **state)
{
    put_file("outside", "mine");
    put_file("source/a/text", "hello");
    put_file("source/caf\xc3\xa9\xff", "x");
    put_bytes("source/wide", "\xff\xfeh\0i\0", 6);
    shell("cd source; mkdir a/b; ln a/text hard; ln -s ../text a/b/up; ln -s a/b deep; : >empty;"
          "ln -s nothing dangling; mkfifo fifo; ln -s loop loop; yes | head -c 1048577 >large;"
          "ln -s .. out; ln -s $PWD/../outside absolute");
    ws_autofd int fd = pack_folder("source");
    off_t end = lseek(fd, 0, SEEK_CUR);
    g_autoptr(WsFiles) folder = ws_files_of_folder("source", NULL);
    g_autoptr(WsFiles) tar = ws_files_of_tar(fd);
    assert_texts(folder);
    assert_texts(tar);
    assert_refusals(folder);
    assert_refusals(tar);
    assert_int_equal(lseek(fd, 0, SEEK_CUR), end);

    g_autoptr(WsFiles) none = ws_files_of_tar(-1);
    assert_false(ws_files_has(none, "a"));
}

static gboolean
is_not(const char *path, gconstpointer other)
{
    return !g_str_equal(path, other);
}

static char *
digest_of(int fd, const char *folder)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsFiles) files = ws_files_of_tar(fd);
    char *digest = ws_files_digest(files, folder, is_not, "sub", &error);
    assert_no_error(error);
    return digest;
}

static void
a_digest_follows_only_what_is_in_the_folder(void **state)
{
    static const struct {
        const char *edit;
        gboolean counts;
    } steps[] = {
        {"echo a >f/one; echo a >f/two; ln -s one f/link", TRUE},
        {"touch -d 2001-01-01 f/one f", FALSE},
        {"echo b >beside; ln -f f/one f/two", FALSE},
        {"mkdir f/sub", FALSE},
        {"touch f/sub/below", TRUE},
        {"echo b >f/one", TRUE},
        {"chmod +x f/one", TRUE},
        {"ln -sf two f/link", TRUE},
        {"mv f/two f/three", TRUE},
        {"truncate -s 1T f/one", TRUE},
    };
    shell("mkdir f");
    g_autofree char *before = g_strdup("");
    for (gsize i = 0; i < G_N_ELEMENTS(steps); i++) {
        shell(steps[i].edit);
        shell("tar --format=pax -Scf all.tar ./*");
        ws_autofd int fd = open("all.tar", O_RDONLY | O_CLOEXEC);
        assert_int_equal(g_unlink("all.tar"), 0);
        char *after = digest_of(fd, "f");
        assert_int_equal(!g_str_equal(before, after), steps[i].counts);
        g_free(before);
        before = after;
    }
}

static void
a_folder_is_packed_on_its_own(void **state)
{
    shell("mkdir -p source/f/sub copy; cd source; echo first >a; ln a f/b; ln a f/c; ln -s f link;"
          "ln -s /absolute f/link; seq 100000 >f/sub/long; chmod 750 f/sub;"
          "truncate -s 1M f/holes; echo data >>f/holes; truncate -s 2M f/holes");
    ws_autofd int fd = pack_folder("source");
    g_autoptr(WsFiles) files = ws_files_of_tar(fd);
    ws_autofd int out = open("f.tar", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_true(ws_files_pack(files, "link", out, NULL));
    shell("tar -C copy -xpf f.tar 2>/dev/null; diff -r --no-dereference source/f copy;"
          "test copy/b -ef copy/c; test $(stat -c %a copy/sub) = 750");

    g_autoptr(GError) error = NULL;
    assert_false(ws_files_pack(files, "a", out, &error));
    assert_error(error, WS_ERROR_INVALID, "a is not a folder");
}

static void
a_tar_file_that_no_folder_gives_is_refused(void **state)
{
    static const char *const recipes[] = {
        "tar -Pcf bad.tar --transform 's,^,../,' file",
        "tar -Pcf bad.tar $PWD/file",
        "tar -cf bad.tar link link/file",
        "tar -cf bad.tar file hard; tar --delete -f bad.tar file",
        "tar -cf bad.tar file; truncate -s 100000 bad.tar",
        "seq 1000 >bad.tar",
    };
    shell("seq 100000 >file; ln file hard; ln -s . link");
    for (gsize i = 0; i < G_N_ELEMENTS(recipes); i++) {
        shell(recipes[i]);
        ws_autofd int fd = open("bad.tar", O_RDONLY | O_CLOEXEC);
        g_autoptr(WsFiles) files = ws_files_of_tar(fd);
        g_autoptr(GError) error = NULL;
        assert_null(ws_files_read_text(files, "file", &error));
        assert_error(error, WS_ERROR_CORRUPT, "the source");
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_folder_and_its_tar_file_read_alike),
        scratch_test(a_digest_follows_only_what_is_in_the_folder),
        scratch_test(a_folder_is_packed_on_its_own),
        scratch_test(a_tar_file_that_no_folder_gives_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
