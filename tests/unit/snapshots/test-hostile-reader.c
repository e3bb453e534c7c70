/* The reader is replaced by scripts that say what a subverted one might. */
#include "tests/unit/snapshots/fixture.h"

#include <glib/gstdio.h>

#include "common/sandbox.h"
#include "snapshots/reader/protocol.h"
#include "snapshots/stream/record.h"

#define GROUP "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

typedef struct {
    guint32 kind; /* 0 ends a list */
    WsEntry entry;
} Frame;

#define FOLDER(called) ((Frame){WS_ITEM_ENTRY, {.name = (called), .mode = S_IFDIR}})
#define REGULAR(kind, called, ...)                                                                 \
    ((Frame){(kind), {.name = (called), .mode = S_IFREG, __VA_ARGS__}})
#define LEAVE ((Frame){.kind = WS_ITEM_LEAVE})

static GError *
run_reader(WsStore *store, const char *script, gboolean confine, GCancellable *cancellable)
{
    g_autofree char *text = g_strconcat("#!/usr/bin/sh\n", script, "\n", NULL);
    write_file("reader", text, -1);
    assert_int_equal(g_chmod("reader", 0700), 0);
    run("truncate", "-s", "16M", "disk");

    GError *error = NULL;
    g_autofree char *path = g_canonicalize_filename("reader", NULL);
    WsCaptureRequest request = capture_request(STRINGS("disk"));
    request.reader_path = path;
    request.confine = confine;
    assert_null(ws_capture(store, &request, NULL, cancellable, &error));
    assert_false(g_file_test("repo/refs/heads/captured", G_FILE_TEST_EXISTS));
    return error;
}

static void
write_frames(const Frame *frames)
{
    g_autoptr(GByteArray) output = g_byte_array_new();
    for (; frames->kind != 0; frames++) {
        g_autoptr(GByteArray) record = g_byte_array_new();
        if (frames->kind != WS_ITEM_LEAVE)
            ws_record_append(record, &frames->entry);
        g_byte_array_append(output, (guint8 *)&(WsItemHeader){frames->kind, record->len},
                            sizeof(WsItemHeader));
        g_byte_array_append(output, record->data, record->len);
    }
    write_file("frames", output->data, output->len);
}

static void
a_stream_that_breaks_the_rules_is_refused(void **state)
{
    const struct {
        const char *message;
        Frame frames[4];
    } cases[] = {
        {"never began", {LEAVE}},
        {"outside the top", {FOLDER("named")}},
        {"ends early", {FOLDER("")}},
        {"after its end", {FOLDER(""), LEAVE, FOLDER("")}},
        {"out of order", {FOLDER(""), FOLDER("")}},
        {"out of order", {FOLDER(""), REGULAR(WS_ITEM_FILE, "a"), FOLDER("a")}},
        {"malformed", {FOLDER(""), FOLDER("..")}},
        {"unknown frame", {FOLDER(""), REGULAR(99, "a")}},
        {"without its content", {FOLDER(""), REGULAR(WS_ITEM_ENTRY, "a")}},
        {"no such file", {FOLDER(""), REGULAR(WS_ITEM_UNCHANGED, "a")}},
        {"ends early", {FOLDER(""), REGULAR(WS_ITEM_FILE, "a", .size = 1)}},
        {"more than the disk", {FOLDER(""), REGULAR(WS_ITEM_FILE, "a", .size = MIB * MIB)}},
        {"disagree",
         {FOLDER(""), REGULAR(WS_ITEM_FILE, "a", .link_group = GROUP),
          REGULAR(WS_ITEM_ENTRY, "b", .link_group = GROUP, .uid = 1)}},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_frames(cases[i].frames);
        g_autoptr(GError) error = run_reader(*state, "exec cat frames", FALSE, NULL);
        assert_error(error, WS_ERROR_CORRUPT, cases[i].message);
    }
}

static void
endless_output_is_cut_off(void **state)
{
    g_autoptr(GError) garbage = run_reader(*state, "exec yes", FALSE, NULL);
    assert_error(garbage, WS_ERROR_CORRUPT, "too large");

    g_autofree Frame *frames = g_new0(Frame, WS_MAX_DEPTH + 3);
    for (int i = 0; i < WS_MAX_DEPTH + 2; i++)
        frames[i] = FOLDER(i == 0 ? "" : "a");
    write_frames(frames);
    g_autoptr(GError) deep = run_reader(*state, "exec cat frames", FALSE, NULL);
    assert_error(deep, WS_ERROR_UNSUPPORTED, "nested");
}

static void
a_whole_stream_does_not_excuse_a_crash(void **state)
{
    write_frames((Frame[]){FOLDER(""), LEAVE, {0}});
    g_autoptr(GError) error = run_reader(*state, "cat frames; kill -9 $$", FALSE, NULL);
    assert_error(error, WS_ERROR_FAILED, "the reader failed: Child process killed by signal 9");
}

static gpointer
cancel_once_started(gpointer cancellable)
{
    g_autofree char *said = NULL;
    if (g_file_get_contents("started", &said, NULL, NULL))
        g_cancellable_cancel(cancellable);
    return NULL;
}

static void
a_silent_reader_can_be_cancelled(void **state)
{
    assert_int_equal(mkfifo("started", 0600), 0);
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    GThread *thread = g_thread_new(NULL, cancel_once_started, cancellable);
    g_autoptr(GError) error =
        run_reader(*state, "echo >started; exec sleep 600", FALSE, cancellable);
    g_thread_join(thread);
    assert_error(error, WS_ERROR_CANCELLED, "cancelled");
}

static void
a_confined_reader_can_only_read_its_layers(void **state)
{
    if (!ws_sandbox_check(NULL)) {
        print_message("bubblewrap cannot confine a process here\n");
        skip();
    }
    g_autofree char *repo = g_canonicalize_filename("repo", NULL);
    g_autofree char *script = g_strdup_printf("PATH=/usr/bin\n"
                                              "test -e '%s' && echo sees the store >&2\n"
                                              "echo 2>&- >&3 && echo writes a layer >&2\n"
                                              "mkdir /new 2>&- && echo makes files >&2\n"
                                              "echo reads $(head -c 9 <&3 | wc -c) >&2; exit 1",
                                              repo);
    g_autoptr(GError) error = run_reader(*state, script, TRUE, NULL);
    assert_error(error, WS_ERROR_FAILED, "the reader failed: reads 9");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(a_stream_that_breaks_the_rules_is_refused),
        store_test(endless_output_is_cut_off),
        store_test(a_whole_stream_does_not_excuse_a_crash),
        store_test(a_silent_reader_can_be_cancelled),
        store_test(a_confined_reader_can_only_read_its_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
