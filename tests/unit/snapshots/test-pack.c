#include "tests/unit/snapshots/layout.h"
#include "tests/unit/snapshots/model.h"

#include <fcntl.h>

#include "common/fd.h"
#include "snapshots/pack.h"
#include "snapshots/stream/item.h"
#include "snapshots/stream/record.h"

#define FIRST_LINE WS_PACK_MAGIC "1\n"
#define TRAILER_SIZE 64
#define HEADING(more) "{\"" WS_KEY_ARCHITECTURE "\": \"" WS_ARCHITECTURE "\"" more "}"

static gboolean
collect(const void *bytes, gsize size, gpointer pack, GError **error)
{
    g_byte_array_append(pack, bytes, size);
    return TRUE;
}

/* A text, and then each commit on the one before it. */
static GByteArray *
write_pack(WsStore *store, const char *const *commits)
{
    GByteArray *pack = g_byte_array_new();
    g_autoptr(WsPackWriter) writer = ws_pack_writer_new(store, collect, pack, NULL);
    assert_true(ws_pack_write_text(writer, "about", NULL));
    for (guint i = 0; commits[i] != NULL; i++)
        assert_true(ws_pack_write_commit(writer, commits[i], i > 0 ? commits[i - 1] : NULL, NULL));
    assert_true(ws_pack_writer_finish(writer, NULL));
    return pack;
}

static GError *
read_pack(WsStore *store, const GByteArray *pack, const char *const *commits)
{
    GError *error = NULL;
    write_file("pack", pack->data, pack->len);
    ws_autofd int fd = open("pack", O_RDONLY | O_CLOEXEC);
    g_autoptr(WsPackReader) reader = ws_pack_reader_open(store, fd, NULL, &error);
    g_autofree char *text = reader == NULL ? NULL : ws_pack_read_text(reader, &error);
    gboolean is_read = text != NULL;
    for (; is_read && *commits != NULL; commits++)
        is_read = ws_pack_read_commit(reader, *commits, SMALL_DISK, &error);
    is_read = is_read && ws_pack_reader_finish(reader, &error);
    assert_int_equal(is_read, error == NULL);
    if (is_read)
        assert_string_equal(text, "about");
    return error;
}

/* Into a new store. Returns the pack's size. */
static gsize
assert_round_trip(WsStore *store, const char *const *commits)
{
    run("rm", "-rf", "second");
    g_autoptr(WsStore) second = ws_store_open("second", NULL);
    g_autoptr(GByteArray) pack = write_pack(store, commits);
    g_autoptr(GError) error = read_pack(second, pack, commits);
    assert_no_error(error);
    assert_string_equal(run("ostree", "--repo=second", "refs"), "");
    for (; *commits != NULL; commits++)
        assert_true(ws_store_set_ref(second, *commits + 1, *commits, NULL));
    assert_contains(run("ostree", "--repo=second", "fsck"), "no errors found");
    return pack->len;
}

static void
random_histories_keep_their_commit_ids(void **state)
{
    for (guint32 seed = 1; seed <= 3; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Model) model = model_new();
        model_add_random(model, random, 80);
        g_auto(GStrv) commits = g_new0(char *, 7);
        for (guint i = 0; i < 6; i++) {
            model_edit_at_random(model, random, 2 * i);
            commits[i] = model_commit(model, *state);
        }
        assert_round_trip(*state, (const char *const *)commits);
    }
}

static void
all_that_describes_a_commit_is_kept(void **state)
{
    write_tar("layer.tar", STRINGS("etc/", "etc/a=1", "etc/b => etc/a"));
    write_image(PLAIN_CONFIG, STRINGS("layer.tar"));
    g_autoptr(WsImage) image = get_image(*state, "oci:image");
    build_disk(*state, image->commit, SMALL_DISK, "disk");
    WsCaptureRequest request = capture_request(STRINGS("disk"));
    request.history_parent = image->commit;
    request.subject = "not text: \xff, \xef\xbf\xbd"
                      "41, \x1b \"\\";
    request.time = G_GINT64_CONSTANT(1) << 33;
    request.workspace_id = "";
    request.plan_json = "{\"a\": [{}, \"\\\"\"]}";
    g_autofree char *commit = ws_capture(*state, &request, NULL, NULL, NULL);
    assert_round_trip(*state, STRINGS(image->commit, commit));
    assert_round_trip(*state, STRINGS(commit));
}

static void
hard_links_may_reach_into_folders_that_are_not_sent(void **state)
{
    g_autofree char *first =
        commit_of(*state, "/m/", "/m/a=1", "/m/b => /m/a", "/m/c=2", "/a => /m/c");
    g_autofree char *second = commit_of(*state, "/m/", "/m/a=1", "/m/b => /m/a", "/m/c=2",
                                        "/a => /m/c", "/y => /m/a", "/z => /m/c");
    assert_round_trip(*state, STRINGS(first, second, first, second));
}

static void
what_is_unchanged_is_not_sent_again(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Model) model = model_of("/dir/");
    g_autofree char *noise = g_malloc0(MIB + 1);
    for (gsize i = 0; i < MIB; i++)
        noise[i] = (char)g_rand_int_range(random, 1, 256);
    model_add_text(model, "/dir/noise", noise);
    model_add_text(model, "/noise", noise + MIB / 2);
    model_add_sparse(model, "/vast", MIB * MIB);
    g_autofree char *first = model_commit(model, *state);
    model_add_text(model, "/new", "text");
    g_autofree char *second = model_commit(model, *state);
    assert_in_range(assert_round_trip(*state, STRINGS(first, second)), MIB, MIB * 8 / 5);
}

static void
assert_refused(WsStore *store, const GByteArray *pack, const char *const *commits, WsErrorCode code,
               const char *message)
{
    g_autoptr(GError) error = read_pack(store, pack, commits);
    assert_error(error, code, message);
}

static void
any_damage_is_found_before_anything_is_stored(void **state)
{
    g_autofree char *commit = commit_of(*state, "/file=text");
    g_autoptr(GByteArray) pack = write_pack(*state, STRINGS(commit));
    g_autoptr(WsStore) second = ws_store_open("second", NULL);
    for (guint i = 0; i < pack->len; i++) {
        WsErrorCode code = i < strlen(FIRST_LINE) ? WS_ERROR_INVALID : WS_ERROR_CORRUPT;
        const char *message = code == WS_ERROR_INVALID ? "not made by" : "cut short";
        assert_refused(second, &(GByteArray){pack->data, i}, STRINGS(commit), code, message);
        pack->data[i] ^= 0x40;
        assert_refused(second, pack, STRINGS(commit), code, message);
        pack->data[i] ^= 0x40;
    }
    g_byte_array_append(pack, (const guint8 *)"\n", 1);
    assert_refused(second, pack, STRINGS(commit), WS_ERROR_CORRUPT, "checksum is wrong");
    pack->data[strlen(WS_PACK_MAGIC)] = '2';
    assert_refused(second, pack, STRINGS(commit), WS_ERROR_UNSUPPORTED, "has format 2");
    assert_string_equal(run("find", "second/objects", "-type", "f"), "");
}

/* The rest are files that no honest writer makes, but whose checksum is right. */

static void
add_trailer(GByteArray *pack)
{
    g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_SHA256, pack->data, pack->len);
    g_byte_array_append(pack, (const guint8 *)sum, TRAILER_SIZE);
}

static void
append_converted(GByteArray *out, gpointer converter, const guint8 *bytes, gsize size)
{
    g_autoptr(GConverter) held = converter;
    g_autoptr(GInputStream) source = g_memory_input_stream_new_from_data(bytes, (gssize)size, NULL);
    g_autoptr(GInputStream) input = g_converter_input_stream_new(source, held);
    guint8 chunk[4096];
    for (gssize count; (count = g_input_stream_read(input, chunk, sizeof chunk, NULL, NULL)) > 0;)
        g_byte_array_append(out, chunk, count);
}

static GByteArray *
seal(const GByteArray *plain)
{
    GByteArray *pack = g_byte_array_new();
    g_byte_array_append(pack, (const guint8 *)FIRST_LINE, strlen(FIRST_LINE));
    append_converted(pack, g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, 1), plain->data,
                     plain->len);
    add_trailer(pack);
    return pack;
}

static GByteArray *
unseal(const GByteArray *pack)
{
    GByteArray *plain = g_byte_array_new();
    append_converted(plain, g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB),
                     pack->data + strlen(FIRST_LINE),
                     pack->len - strlen(FIRST_LINE) - TRAILER_SIZE);
    return plain;
}

static void
append_u32(GByteArray *plain, guint32 number)
{
    g_byte_array_append(plain, (const guint8 *)&number, sizeof number);
}

static void
append_text(GByteArray *plain, const char *text)
{
    append_u32(plain, strlen(text));
    g_byte_array_append(plain, (const guint8 *)text, strlen(text));
}

static void
append_item(GByteArray *plain, guint32 kind, const WsEntry *entry)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    ws_record_append(record, entry);
    append_u32(plain, kind);
    append_u32(plain, record->len);
    g_byte_array_append(plain, record->data, record->len);
}

/* Up to the inside of a commit's top folder. */
static GByteArray *
begin_commit(const char *heading)
{
    GByteArray *plain = g_byte_array_new();
    append_text(plain, "about");
    append_text(plain, heading);
    append_item(plain, WS_ITEM_ENTRY, &(WsEntry){.name = "", .mode = S_IFDIR | 0755});
    return plain;
}

static void
assert_corrupt(WsStore *store, const GByteArray *plain, const char *const *commits,
               const char *message)
{
    g_autoptr(GByteArray) pack = seal(plain);
    assert_refused(store, pack, commits, WS_ERROR_CORRUPT, message);
}

static void
a_pack_holds_just_what_is_expected(void **state)
{
    g_autofree char *one = commit_of(*state, "/file=1");
    g_autofree char *other = commit_of(*state, "/file=2");
    g_autoptr(GByteArray) pack = write_pack(*state, STRINGS(one, other));
    assert_refused(*state, pack, STRINGS(other), WS_ERROR_CORRUPT, "not what it claims");
    assert_refused(*state, pack, STRINGS(one), WS_ERROR_CORRUPT, "after its end");
    assert_refused(*state, pack, STRINGS(one, other, one), WS_ERROR_CORRUPT, "it ends early");

    g_byte_array_set_size(pack, pack->len - TRAILER_SIZE + 1);
    add_trailer(pack);
    assert_refused(*state, pack, STRINGS(one, other), WS_ERROR_CORRUPT, "after its end");
    g_byte_array_set_size(pack, pack->len - TRAILER_SIZE - 2);
    add_trailer(pack);
    assert_refused(*state, pack, STRINGS(one, other), WS_ERROR_CORRUPT, "it ends early");
    pack->data[strlen(FIRST_LINE)] ^= 1;
    g_byte_array_set_size(pack, pack->len - TRAILER_SIZE);
    add_trailer(pack);
    assert_refused(*state, pack, STRINGS(one, other), WS_ERROR_CORRUPT, "cannot be decompressed");
}

static void
a_bad_heading_is_refused(void **state)
{
    g_autofree char *commit = commit_of(*state, "/private=text");
    g_autofree char *outside = g_strdup_printf(HEADING(", \"base\": \"%s\""), commit);
    const char *const cases[][2] = {
        {outside, "not in the file"},
        {HEADING(", \"parent\": \"../x\""), "no checksum"},
        {HEADING(", \"time\": -1"), "time"},
        {HEADING(", \"base\": 1"), "base"},
        /* Each value takes hundreds of times its length in memory. */
        {HEADING(", \"x\": [{}, {}]"), "heading"},
        {"{", "not JSON"},
        {"1", "heading"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GByteArray) plain = begin_commit(cases[i][0]);
        assert_corrupt(*state, plain, STRINGS(commit), cases[i][1]);
    }
    g_autoptr(GByteArray) plain = begin_commit("{\"" WS_KEY_ARCHITECTURE "\": \"vax\"}");
    g_autoptr(GByteArray) pack = seal(plain);
    assert_refused(*state, pack, STRINGS(commit), WS_ERROR_UNSUPPORTED, "another architecture");
}

static void
a_bad_item_is_refused(void **state)
{
    g_autofree char *commit = commit_of(*state, "/dir/", "/file=text");
    const struct {
        guint32 kind;
        WsEntry entry;
        const char *message;
    } cases[] = {
        {WS_ITEM_ENTRY, {.name = "..", .mode = S_IFDIR}, "its name"},
        {WS_ITEM_ENTRY, {.name = "a/b", .mode = S_IFIFO}, "its name"},
        {WS_ITEM_ENTRY, {.name = "", .mode = S_IFDIR}, "out of order"},
        {WS_ITEM_ENTRY, {.name = "file", .mode = S_IFREG | 0644, .size = 4}, "without its content"},
        {WS_ITEM_UNCHANGED, {.name = "file", .mode = S_IFREG | 0644, .size = 4}, "no such file"},
        {WS_ITEM_SAME_FOLDER, {.name = "dir", .mode = S_IFDIR | 0755}, "no such folder"},
        {WS_ITEM_FILE, {.name = "dir", .mode = S_IFDIR}, "only a regular file"},
        {WS_ITEM_FILE, {.name = "file", .mode = S_IFREG, .size = 4}, "it ends early"},
        {WS_ITEM_FILE, {.name = "file", .mode = S_IFREG, .size = G_MAXUINT64}, "its size"},
        {WS_ITEM_FILE, {.name = "file", .mode = S_IFREG, .size = MIB * MIB}, "the disk can hold"},
        {99, {.name = "file", .mode = S_IFIFO}, "unknown"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GByteArray) plain = begin_commit(HEADING(""));
        append_item(plain, cases[i].kind, &cases[i].entry);
        assert_corrupt(*state, plain, STRINGS(commit), cases[i].message);
    }
}

static void
a_length_is_not_believed(void **state)
{
    g_autoptr(GByteArray) text = g_byte_array_new();
    append_u32(text, G_MAXUINT32);
    assert_corrupt(*state, text, STRINGS("unused"), "too long");

    g_autoptr(GByteArray) record = begin_commit(HEADING(""));
    append_u32(record, WS_ITEM_ENTRY);
    append_u32(record, G_MAXUINT32);
    assert_corrupt(*state, record, STRINGS("unused"), "too large");

    record->data[sizeof(guint32)] = '\0';
    assert_corrupt(*state, record, STRINGS("unused"), "not text");
}

static void
a_small_file_cannot_unpack_to_more_than_the_disk(void **state)
{
    g_autoptr(GByteArray) plain = begin_commit(HEADING(""));
    g_autofree guint8 *zeros = g_malloc0(MIB);
    for (int i = 0; i < 33; i++) {
        g_autofree char *name = g_strdup_printf("%02d", i);
        append_item(plain, WS_ITEM_FILE, &(WsEntry){.name = name, .mode = S_IFREG, .size = MIB});
        g_byte_array_append(plain, zeros, MIB);
    }
    assert_corrupt(*state, plain, STRINGS("unused"), "more than the disk can hold");
}

static void
random_changes_never_give_another_commit(void **state)
{
    g_autofree char *first = commit_of(*state, "/d/", "/d/a=1", "/d/b => /d/a", "/l -> t", "/s=");
    g_autofree char *second = commit_of(*state, "/d/", "/d/a=1", "/d/b => /d/a", "/n=2", "/s=");
    g_autoptr(GByteArray) honest = write_pack(*state, STRINGS(first, second));
    g_autoptr(GByteArray) plain = unseal(honest);
    g_autoptr(WsStore) store = ws_store_open("second", NULL);
    run("ostree", "--repo=second", "config", "set", "core.fsync", "false");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint refused = 0;
    for (int i = 0; i < 150; i++) {
        guint8 *byte = &plain->data[g_rand_int_range(random, 9, (int)plain->len)];
        guint8 bit = 1 << g_rand_int_range(random, 0, 8);
        *byte ^= bit;
        g_autoptr(GByteArray) pack = seal(plain);
        *byte ^= bit;
        g_autoptr(GError) error = read_pack(store, pack, STRINGS(first, second));
        if (error == NULL)
            assert_diff(store, first, second, "D /l\nA /n\n");
        else if (error->code != WS_ERROR_UNSUPPORTED)
            assert_int_equal(error->code, WS_ERROR_CORRUPT);
        refused += error != NULL;
    }
    assert_true(refused > 130);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(random_histories_keep_their_commit_ids),
        store_test(all_that_describes_a_commit_is_kept),
        store_test(hard_links_may_reach_into_folders_that_are_not_sent),
        store_test(what_is_unchanged_is_not_sent_again),
        store_test(any_damage_is_found_before_anything_is_stored),
        store_test(a_pack_holds_just_what_is_expected),
        store_test(a_bad_heading_is_refused),
        store_test(a_bad_item_is_refused),
        store_test(a_length_is_not_believed),
        store_test(a_small_file_cannot_unpack_to_more_than_the_disk),
        store_test(random_changes_never_give_another_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
