#include "tests/unit/scratch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "devcontainer/discover.h"
#include "devcontainer/jsonc.h"
#include "tests/unit/devcontainer/plans.h"

#define USUAL ".devcontainer/devcontainer.json"

static WsConfigFile *
find(const char *folder, const char *explicit_path)
{
    g_autoptr(GError) error = NULL;
    WsConfigFile *file = NULL;
    gboolean found = ws_config_file_find(folder, explicit_path, &file, &error);
    assert_no_error(error);
    assert_true(found);
    return file;
}

static void
assert_finds(const char *explicit_path, const char *path, const char *text)
{
    g_autoptr(WsConfigFile) file = find("app", explicit_path);
    assert_non_null(file);
    assert_string_equal(file->path, path);
    assert_string_equal(file->text, text);
}

static void
assert_fails(const char *folder, const char *explicit_path, WsErrorCode code, const char *part)
{
    g_autoptr(GError) error = NULL;
    WsConfigFile *file = NULL;
    assert_false(ws_config_file_find(folder, explicit_path, &file, &error));
    assert_error(error, (int)code, part);
}

static void
the_places_are_tried_in_order(void **state)
{
    put_file("app/.devcontainer/Dockerfile", "");
    put_file("app/.devcontainer/a/b/devcontainer.json", "too deep");
    assert_null(find("app", NULL));
    put_file("app/.devcontainer/one/devcontainer.json", "named");
    assert_finds(NULL, ".devcontainer/one/devcontainer.json", "named");
    put_file("app/.devcontainer.json", "top");
    assert_finds(NULL, ".devcontainer.json", "top");
    put_file("app/" USUAL, "usual");
    assert_finds(NULL, USUAL, "usual");
}

static void
root_level_file_missed(void **state)
{
    put_file("app/.devcontainer.json", "{\"containerEnv\": {\"FOUND\": \"1\"}}");
    g_autoptr(WsConfigFile) file = NULL;
    assert_true(ws_config_file_find("app", NULL, &file, NULL));
    assert_non_null(file);
    g_autoptr(WsPlan) plan = plan_with(file->text, (WsPlanInput){.config_path = file->path});
    assert_environment(plan, NULL, "FOUND=1");
}

static void
a_source_need_have_no_config(void **state)
{
    assert_null(find(NULL, NULL));
    assert_null(find(".", NULL));
    put_file("app/.devcontainer", "not a folder");
    assert_null(find("app", NULL));
    assert_fails("missing", NULL, WS_ERROR_NOT_FOUND, "missing");
}

static void
several_named_configs_are_listed(void **state)
{
    put_file("app/.devcontainer/gpu/devcontainer.json", "gpu");
    put_file("app/.devcontainer/cpu/devcontainer.json", "cpu");
    assert_fails("app", NULL, WS_ERROR_INVALID,
                 "--config:\n  .devcontainer/cpu/devcontainer.json\n  .devcontainer/gpu/");
}

static void
an_explicit_path_is_looked_for_in_the_source_first(void **state)
{
    put_file("app/a.json", "inside");
    put_file("a.json", "outside");
    put_file("b.json", "only outside");
    put_link("alias", "app");
    assert_finds("./a.json", "a.json", "inside");
    assert_finds("app/a.json", "a.json", "inside");
    assert_finds("alias/a.json", "a.json", "inside");

    g_autoptr(WsConfigFile) outside = find("app", "b.json");
    assert_absolute(outside->path, "b.json");
    g_autoptr(WsConfigFile) sourceless = find(NULL, "a.json");
    assert_string_equal(sourceless->text, "outside");
    assert_fails("app", "c.json", WS_ERROR_NOT_FOUND, "c.json");
    assert_fails("app", "app", WS_ERROR_INVALID, "not a regular file");
}

static void
links_are_followed_within_the_source(void **state)
{
    g_autofree char *absolute = g_canonicalize_filename("app/real.json", NULL);
    put_file("app/real.json", "real");
    put_link("app/tools/devcontainer.json", absolute);
    put_link("app/.devcontainer", "../app/tools");
    assert_finds(NULL, USUAL, "real");
}

static void
no_link_leads_out_of_the_source(void **state)
{
    static const char *const links[][3] = {
        {"a", "a/.devcontainer.json", "../a-private/devcontainer.json"},
        {"b", "b/" USUAL, "../../a-private/devcontainer.json"},
        {"c", "c/.devcontainer", "../a-private"},
        {"d", "d/.devcontainer/name", "../../a-private"},
        {"e", "e/.devcontainer", ".."},
    };
    put_file("a-private/devcontainer.json", "private");
    for (gsize i = 0; i < G_N_ELEMENTS(links); i++) {
        put_link(links[i][1], links[i][2]);
        assert_fails(links[i][0], NULL, WS_ERROR_DENIED, "leads out of the source");
    }

    g_autofree char *absolute = g_canonicalize_filename("c/" USUAL, NULL);
    put_link("alias", "c");
    assert_fails("c", USUAL, WS_ERROR_DENIED, "leads out");
    assert_fails("c", absolute, WS_ERROR_DENIED, "leads out");
    assert_fails("c", "alias/" USUAL, WS_ERROR_DENIED, "leads out");
}

static void
a_config_that_cannot_be_read_is_not_taken_for_none(void **state)
{
    put_link("dangling/.devcontainer.json", "nothing");
    assert_fails("dangling", NULL, WS_ERROR_NOT_FOUND, "cannot open .devcontainer.json");
    put_link("loop/.devcontainer", ".devcontainer");
    assert_fails("loop", NULL, WS_ERROR_FAILED, "cannot open " USUAL);
    assert_int_equal(mkfifo(".devcontainer.json", 0600), 0);
    assert_fails(".", NULL, WS_ERROR_INVALID, ".devcontainer.json is not a regular file");

    put_file("app/" USUAL, "");
    assert_finds(NULL, USUAL, "");
    assert_int_equal(truncate("app/" USUAL, WS_JSONC_MAX_BYTES + 1), 0);
    assert_fails("app", NULL, WS_ERROR_INVALID, USUAL ":1:1: this is larger than 1 MiB");
}

static void
every_unicode_encoding_reads_alike(void **state)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    static const char *const texts[] = {"{\"é😀\": 1}\r\n", "\ufeff{\"é😀\": 1}\r\n"};
    for (gsize i = 0; i < G_N_ELEMENTS(encodings); i++) {
        for (gsize j = 0; j < G_N_ELEMENTS(texts); j++) {
            gsize size = 0;
            g_autofree char *data =
                g_convert(texts[j], -1, encodings[i], "UTF-8", NULL, &size, NULL);
            put_bytes("app/" USUAL, data, (gssize)size);
            assert_finds(NULL, USUAL, texts[0]);
        }
    }
}

static void
bad_bytes_have_a_place(void **state)
{
    static const struct {
        const char *data;
        gssize size;
        const char *message;
    } cases[] = {
        {"{\n// caf\xe9\n}", 11, USUAL ":2:7: this is not UTF-8; save the file as UTF-8"},
        {"{}\0{}", 5, USUAL ":1:3: there is a NUL"},
        {"\xff\xfe{\0\0\0", 6, USUAL ":1:2: there is a NUL"},
        {"\xff\xfe{\0}", 5, USUAL ":1:2: this is not UTF-16LE"},
        {"\xff\xfe\n\0\0\xdc}\0", 8, USUAL ":2:1: this is not UTF-16LE"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        put_bytes("app/" USUAL, cases[i].data, cases[i].size);
        assert_fails("app", NULL, WS_ERROR_INVALID, cases[i].message);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_places_are_tried_in_order),
        scratch_test(root_level_file_missed),
        scratch_test(a_source_need_have_no_config),
        scratch_test(several_named_configs_are_listed),
        scratch_test(an_explicit_path_is_looked_for_in_the_source_first),
        scratch_test(links_are_followed_within_the_source),
        scratch_test(no_link_leads_out_of_the_source),
        scratch_test(a_config_that_cannot_be_read_is_not_taken_for_none),
        scratch_test(every_unicode_encoding_reads_alike),
        scratch_test(bad_bytes_have_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
