#include <sys/stat.h>

#include "common/file-wire.h"
#include "tests/unit/unit.h"

static const WsFileInfo a_link = {
    .path = "/tmp/a\n\xff",
    .type = WS_FILE_LINK,
    .target_type = WS_FILE_FOLDER,
    .target = "../\xfe",
    .format = S_IFLNK,
    .mode = 0777,
    .uid = 1000,
    .gid = G_MAXUINT32,
    .owner = "dev",
    .group = "4294967295",
    .size = 4,
    .modified_us = -1,
};

static void
assert_is_the_link(const WsFileInfo *info)
{
    assert_non_null(info);
    assert_string_equal(info->path, a_link.path);
    assert_string_equal(info->target, a_link.target);
    assert_string_equal(info->owner, a_link.owner);
    assert_string_equal(info->group, a_link.group);
    assert_int_equal(info->type, WS_FILE_LINK);
    assert_int_equal(info->target_type, WS_FILE_FOLDER);
    assert_int_equal(info->format | info->mode, S_IFLNK | 0777);
    assert_int_equal(info->uid, a_link.uid);
    assert_int_equal(info->gid, a_link.gid);
    assert_int_equal(info->size, a_link.size);
    assert_int_equal(info->modified_us, a_link.modified_us);
}

static void
take(GByteArray *wire, WsFilePartKind kind, WsFilePart *part)
{
    ws_file_part_clear(part);
    assert_true(ws_file_part_parse(wire->data, wire->len, part, NULL));
    assert_int_equal(part->kind, kind);
    g_byte_array_remove_range(wire, 0, part->size);
}

/* Empties @wire. */
static void
assert_refused(GByteArray *wire, WsErrorCode code, const char *text)
{
    g_auto(WsFilePart) part = {0};
    g_autoptr(GError) error = NULL;
    assert_false(ws_file_part_parse(wire->data, wire->len, &part, &error));
    assert_error(error, code, text);
    g_byte_array_set_size(wire, 0);
}

static void
parts_come_back_as_they_were_put(void **state)
{
    g_autoptr(GByteArray) wire = g_byte_array_new();
    g_autofree char *content = g_strnfill(WS_FILE_MAX_PAYLOAD + 1, 'x');
    g_autoptr(GError) failure = g_error_new(WS_ERROR, WS_ERROR_DENIED, "not for \xff");
    ws_file_put_info(wire, &a_link);
    ws_file_put_event(wire, &(WsFileEvent){WS_FILE_ATTRIBUTES, "a/b", (WsFileInfo *)&a_link});
    ws_file_put_event(wire, &(WsFileEvent){WS_FILE_REMOVED, "c", NULL});
    ws_file_put_data(wire, "", 0);
    ws_file_put_data(wire, content, strlen(content));
    ws_file_put_end(wire);
    ws_file_put_failure(wire, failure);

    g_auto(WsFilePart) part = {0};
    take(wire, WS_FILE_PART_INFO, &part);
    assert_is_the_link(part.info);
    take(wire, WS_FILE_PART_EVENT, &part);
    assert_non_null(part.event);
    assert_int_equal(part.event->change, WS_FILE_ATTRIBUTES);
    assert_string_equal(part.event->path, "a/b");
    assert_is_the_link(part.event->info);
    take(wire, WS_FILE_PART_EVENT, &part);
    assert_true(part.event != NULL && part.event->info == NULL);
    take(wire, WS_FILE_PART_DATA, &part);
    assert_int_equal(g_bytes_get_size(part.data), WS_FILE_MAX_PAYLOAD);
    take(wire, WS_FILE_PART_DATA, &part);
    assert_int_equal(g_bytes_get_size(part.data), 1);
    take(wire, WS_FILE_PART_END, &part);
    assert_refused(wire, WS_ERROR_DENIED, "not for \xff");
}

static void
a_part_is_awaited_until_it_is_whole(void **state)
{
    g_autoptr(GByteArray) wire = g_byte_array_new();
    ws_file_put_info(wire, &a_link);
    for (guint size = 0; size < wire->len; size++) {
        g_autofree guint8 *start = g_memdup2(wire->data, size);
        g_auto(WsFilePart) part = {0};
        assert_true(ws_file_part_parse(start, size, &part, NULL));
        assert_int_equal(part.kind, WS_FILE_PART_NONE);
        assert_int_equal(part.size, 0);
    }
}

static void
what_breaks_the_rules_is_refused(void **state)
{
    static const guint8 heads[][WS_FILE_HEAD_SIZE] = {
        {WS_FILE_PART_NONE}, {WS_FILE_PART_FAILURE + 1},   {WS_FILE_PART_DATA},
        {WS_FILE_PART_INFO}, {WS_FILE_PART_DATA, 1, 0, 1}, {WS_FILE_PART_END, 255, 255, 255, 255},
    };
    g_autoptr(GByteArray) wire = g_byte_array_new();
    for (gsize i = 0; i < G_N_ELEMENTS(heads); i++)
        assert_refused(g_byte_array_append(wire, heads[i], WS_FILE_HEAD_SIZE), WS_ERROR_CORRUPT,
                       "a message about files");

    WsFileInfo infos[] = {a_link, a_link, a_link};
    infos[0].path = "relative";
    infos[1].target_type = WS_FILE_OTHER + 1;
    infos[2].size = G_MAXUINT64;
    const WsFileEvent events[] = {{WS_FILE_ATTRIBUTES + 1, "a", NULL},
                                  {WS_FILE_CREATED, "/a", NULL},
                                  {WS_FILE_CREATED, "a", &infos[0]}};
    for (gsize i = 0; i < G_N_ELEMENTS(infos); i++) {
        ws_file_put_info(wire, &infos[i]);
        assert_refused(wire, WS_ERROR_CORRUPT, "malformed");
        ws_file_put_event(wire, &events[i]);
        assert_refused(wire, WS_ERROR_CORRUPT, "malformed");
    }
}

static void
assert_sound(const WsFileInfo *info)
{
    assert_true(info->path[0] == '/' && info->owner != NULL && info->group != NULL);
    assert_true(info->type <= WS_FILE_OTHER && info->target_type <= WS_FILE_OTHER);
    assert_true(info->mode <= 07777 && (info->target != NULL) == (info->type == WS_FILE_LINK));
}

static void
garbage_gives_a_sound_part_or_an_error(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint accepted = 0;
    guint refused = 0;
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GByteArray) wire = g_byte_array_new();
        if (round % 2 == 0)
            ws_file_put_info(wire, &a_link);
        else
            ws_file_put_event(wire, &(WsFileEvent){WS_FILE_WRITTEN, "a", (WsFileInfo *)&a_link});
        g_autofree guint8 *bytes = g_memdup2(wire->data, wire->len);
        for (int count = g_rand_int_range(random, 1, 40); count > 0; count--)
            bytes[g_rand_int_range(random, 0, (int)wire->len)] = g_rand_int(random) >> round % 32;

        g_auto(WsFilePart) part = {0};
        g_autoptr(GError) error = NULL;
        assert_true(ws_file_part_parse(bytes, wire->len, &part, &error) == (error == NULL));
        assert_true(part.size <= wire->len);
        const WsFileInfo *info = part.event != NULL ? part.event->info : part.info;
        if (info != NULL)
            assert_sound(info);
        accepted += info != NULL;
        refused += error != NULL;
    }
    assert_true(accepted > 100 && refused > 100);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_come_back_as_they_were_put),
        cmocka_unit_test(a_part_is_awaited_until_it_is_whole),
        cmocka_unit_test(what_breaks_the_rules_is_refused),
        cmocka_unit_test(garbage_gives_a_sound_part_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
