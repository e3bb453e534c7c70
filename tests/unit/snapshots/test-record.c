#include "tests/unit/unit.h"

#include "snapshots/stream/record.h"

static WsEntry *
sample_file(void)
{
    WsEntry *file = ws_entry_new("na\xffme", S_IFREG | 04755);
    file->size = 5 * WS_BLOCK_SIZE + 1;
    file->mtime_s = -5;
    ws_entry_set_xattr(file, "user.b", "2", 1);
    ws_entry_set_xattr(file, "user.a", "", 0);
    ws_entry_add_hole(file, 0, WS_BLOCK_SIZE);
    ws_entry_add_hole(file, 3 * WS_BLOCK_SIZE, file->size);
    ws_entry_set_link_group(file, "/first");
    return file;
}

static WsEntry *
parse(const guint8 *data, gsize size, GError **error)
{
    g_autofree guint8 *exact = g_memdup2(data, size); /* so that reading past it is caught */
    return ws_record_parse(&(WsRecordInput){exact, size}, error);
}

static void
a_record_parses_only_when_whole(void **state)
{
    g_autoptr(WsEntry) file = sample_file();
    g_autoptr(GByteArray) record = g_byte_array_new();
    ws_record_append(record, file);

    g_autoptr(WsEntry) parsed = parse(record->data, record->len, NULL);
    assert_non_null(parsed);
    assert_string_equal(parsed->name, file->name);
    assert_true(ws_entry_same_attributes(parsed, file) && ws_entry_same_time(parsed, file));
    for (gsize size = 0; size < record->len; size++) {
        g_autoptr(GError) error = NULL;
        assert_null(parse(record->data, size, &error));
        assert_error(error, WS_ERROR_CORRUPT, "malformed");
    }
}

static void
a_damaged_record_is_refused_or_still_valid(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(WsEntry) file = sample_file();
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GByteArray) record = g_byte_array_new();
        ws_record_append(record, file);
        for (int i = 0; i < 2; i++)
            record->data[g_rand_int_range(random, 0, (int)record->len)] = g_rand_int(random);

        g_autoptr(GError) error = NULL;
        g_autoptr(WsEntry) parsed = parse(record->data, record->len, &error);
        assert_true(parsed != NULL ? ws_entry_check(parsed, NULL)
                                   : g_error_matches(error, WS_ERROR, WS_ERROR_CORRUPT));
    }
}

static void
what_ext4_cannot_hold_is_named(void **state)
{
    static const struct {
        WsEntry entry;
        const char *field;
    } cases[] = {
        {{"..", S_IFDIR, .uid = 0}, "name"},
        {{"a/b", S_IFREG, .uid = 0}, "name"},
        {{"a", 0644, .uid = 0}, "file type"},
        {{"a", S_IFREG, .flags = 0x80000}, "flags"},
        {{"a", S_IFREG, .size = WS_MAX_FILE_SIZE + 1}, "size"},
        {{"a", S_IFDIR, .size = 1}, "size"},
        {{"a", S_IFREG, .mtime_s = WS_MAX_TIME + 1}, "time"},
        {{"a", S_IFREG, .mtime_ns = 1000000000}, "time"},
        {{"a", S_IFCHR, .device_major = 4096}, "device number"},
        {{"a", S_IFLNK, .link_target = NULL}, "link target"},
        {{"a", S_IFREG, .link_group = "short"}, "hard links"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(ws_entry_check(&cases[i].entry, &error));
        assert_error(error, WS_ERROR_INVALID, cases[i].field);
    }
}

static void
holes_have_one_form(void **state)
{
    g_autoptr(WsEntry) file = ws_entry_new("a", S_IFREG);
    file->size = 4 * WS_BLOCK_SIZE;
    ws_entry_add_hole(file, 1, WS_BLOCK_SIZE + 1);
    assert_null(file->holes);
    ws_entry_add_hole(file, WS_BLOCK_SIZE, 2 * WS_BLOCK_SIZE);
    assert_true(ws_entry_check(file, NULL));
    ws_entry_add_hole(file, 2 * WS_BLOCK_SIZE, 3 * WS_BLOCK_SIZE);
    assert_false(ws_entry_check(file, NULL));
}

static void
a_malformed_acl_is_refused(void **state)
{
    g_autoptr(WsEntry) file = ws_entry_new("a", S_IFREG);
    ws_entry_set_xattr(file, "system.posix_acl_access", "\2\0\0\0\3\0\6\0\0\0\0\0", 12);
    assert_false(ws_entry_check(file, NULL));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_parses_only_when_whole),
        cmocka_unit_test(a_damaged_record_is_refused_or_still_valid),
        cmocka_unit_test(what_ext4_cannot_hold_is_named),
        cmocka_unit_test(holes_have_one_form),
        cmocka_unit_test(a_malformed_acl_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
