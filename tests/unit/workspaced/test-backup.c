/* No name in a backup or its stream leads out of a folder. */
#include "common/backup.h"
#include "tests/unit/unit.h"
#include "workspaced/backup/manifest.h"

#define HEX_62 "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcd"
#define HEX_64 "ff" HEX_62

static void
only_a_checksum_names_a_piece(void **state)
{
    static const char *const others[] = {
        "",
        "manifest",
        "../files/" HEX_64,
        "/files/" HEX_64,
        "files/" HEX_64 "\n",
        "files/" HEX_64 "/../../x",
        "objects/../" HEX_62 ".filez",
        "objects/ff/" HEX_62 ".sh",
    };
    assert_true(ws_backup_is_piece("files/" HEX_64));
    assert_true(ws_backup_is_piece("objects/ff/" HEX_62 ".dirmeta"));
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++)
        assert_false(ws_backup_is_piece(others[i]));
}

static char *
format_with(const char *name, const char *checksum)
{
    g_autoptr(WsBackupManifest) manifest = ws_backup_manifest_new();
    g_hash_table_insert(manifest->files, g_strdup(WS_MANIFEST_CATALOG), g_strdup(HEX_64));
    g_hash_table_insert(manifest->files, g_strdup(name), g_strdup(checksum));
    return ws_backup_manifest_format(manifest);
}

static void
a_manifest_is_read_only_if_it_is_whole(void **state)
{
    g_autofree char *text = format_with("jobs/a/1.out", HEX_64);
    g_autoptr(WsBackupManifest) manifest = ws_backup_manifest_parse(text, strlen(text), NULL);
    assert_non_null(manifest);
    assert_string_equal(g_hash_table_lookup(manifest->files, "jobs/a/1.out"), HEX_64);
    for (gsize size = 0; size < strlen(text); size++)
        assert_null(ws_backup_manifest_parse(text, size, NULL));
}

static void
a_manifest_stays_inside(void **state)
{
    static const char *const cases[][2] = {
        {"", HEX_64},          {"/etc/x", HEX_64}, {"../x", HEX_64},
        {"a/../../x", HEX_64}, {"..", HEX_64},     {"a", "../" HEX_64},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = format_with(cases[i][0], cases[i][1]);
        g_autoptr(GError) error = NULL;
        assert_null(ws_backup_manifest_parse(text, strlen(text), &error));
        assert_error(error, WS_ERROR_CORRUPT, "is not valid");
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_checksum_names_a_piece),
        cmocka_unit_test(a_manifest_is_read_only_if_it_is_whole),
        cmocka_unit_test(a_manifest_stays_inside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
