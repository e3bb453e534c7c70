/* Verdicts on Features' URLs and archives. Nothing here opens a socket. */
#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/tar.h"
#include "tests/unit/scratch.h"
#include "workspaced/build/feature-tar.h"
#include "workspaced/build/feature-url.h"

#define NAME "/devcontainer-feature-a.tgz"
#define PUBLIC "https://example.test/a.tgz"

/* @denial is a part of the reason, or NULL if it is allowed. */
static void
assert_verdict(gboolean is_allowed, const GError *error, const char *denial)
{
    if (denial == NULL)
        assert_no_error(error);
    else
        assert_error(error, WS_ERROR_DENIED, denial);
    assert_int_equal(is_allowed, denial == NULL);
}

static void
only_the_written_url_may_name_loopback(void **state)
{
    static const char *const cases[][3] = {
        {PUBLIC, "https://other.test/x?y", NULL},
        {"http://example.test" NAME, NULL, "its URL is not https"},
        {"http://127.0.0.1.example.test" NAME, NULL, "not https"},
        {"http://0x7f.1" NAME, NULL, "not https"},
        {PUBLIC, "http://example.test/a.tgz", "redirects to a URL that is not https"},
        {PUBLIC, "file:///etc/passwd", "not https"},
        {PUBLIC, "https://localhost" NAME, "redirects to the host's loopback"},
        {"http://127.0.0.1:81/v1" NAME, NULL, NULL},
        {"https://[::1]" NAME, NULL, NULL},
        {"http://localhost:81" NAME, "http://localhost:81/new" NAME, NULL},
        {"http://localhost:81" NAME, "http://localhost:82" NAME, "redirects to the host's"},
        {"http://localhost:81" NAME, "http://localhost:81/quit", "plain path"},
        {"http://localhost" NAME "?quit=1", NULL, "plain path"},
        {"http://localhost/quit;" NAME, NULL, "plain path"},
        {"http://localhost/quit%3F" NAME, NULL, "plain path"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GUri) first = g_uri_parse(cases[i][0], G_URI_FLAGS_ENCODED, NULL);
        g_autoptr(GUri) url =
            cases[i][1] ? g_uri_parse(cases[i][1], G_URI_FLAGS_ENCODED, NULL) : g_uri_ref(first);
        g_autoptr(GError) error = NULL;
        gboolean is_allowed = ws_feature_url_check(url, first, &error);
        assert_verdict(is_allowed, error, cases[i][2]);
    }
}

static void
closed_addresses_need_the_operators_word(void **state)
{
    static const struct {
        const char *url;
        const char *address;
        const char *rule;
        const char *denial;
    } cases[] = {
        {PUBLIC, "203.0.113.1", "other.test", NULL},
        {PUBLIC, "203.0.113.9", "example.test", "an address of this host"},
        {PUBLIC, "127.0.0.1", "example.test", "a loopback address"},
        {PUBLIC, "169.254.169.254", "example.test", "metadata address, which nothing opens"},
        {PUBLIC, "64:ff9b::a9fe:a9fe", "example.test", "metadata address"},
        {PUBLIC, "192.168.0.1", "example.test", "egress.private"},
        {PUBLIC, "10.1.0.1", "example.test", NULL},
        {PUBLIC, "10.1.0.1", "example.test:8443", "egress.setup"},
        {PUBLIC, "10.1.0.1", "other.test", "egress.setup"},
        {PUBLIC, "10.1.0.1", "@public", "egress.setup"},
        {"http://localhost" NAME, "::1", "other.test", NULL},
        {"http://localhost" NAME, "203.0.113.1", "other.test", "not this host's loopback"},
    };
    g_autoptr(GArray) opened = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(WsCidr)), 1);
    g_autoptr(GArray) own = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(WsAddress)), 1);
    assert_true(ws_cidr_parse("10.1.0.0/16", &g_array_index(opened, WsCidr, 0), NULL));
    assert_true(ws_address_parse("203.0.113.9", &g_array_index(own, WsAddress, 0)));
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(WsPolicy) policy = ws_policy_new("app", opened);
        g_ptr_array_add(policy->rules, ws_rule_parse(cases[i].rule, NULL));
        g_autoptr(GUri) url = g_uri_parse(cases[i].url, G_URI_FLAGS_ENCODED, NULL);
        WsAddress address;
        assert_true(ws_address_parse(cases[i].address, &address));
        g_autoptr(GError) error = NULL;
        gboolean is_allowed = ws_feature_url_check_address(url, &address, policy, own, &error);
        assert_verdict(is_allowed, error, cases[i].denial);
    }
}

typedef struct {
    const char *name;
    mode_t type;      /* 0 for a hard link */
    const char *text; /* the content, or where a link leads */
    gint64 zeros;     /* after the content */
} Item;

/* An archive with each of @items, @times over. */
static int
archive_of(const Item *items, gsize count, guint times, int filter)
{
    int fd = memfd_create("archive", MFD_CLOEXEC);
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_add_filter(tar, filter);
    archive_write_open_fd(tar, fd);
    for (gsize i = 0; i < count * times; i++) {
        const Item *item = &items[i % count];
        gsize size = item->type == AE_IFREG ? strlen(item->text) : 0;
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, item->name);
        archive_entry_set_mode(entry, (item->type != 0 ? item->type : AE_IFREG) | 0755);
        archive_entry_set_size(entry, (gint64)size + item->zeros);
        if (item->type == 0)
            archive_entry_set_hardlink(entry, item->text);
        if (item->type == AE_IFLNK)
            archive_entry_set_symlink(entry, item->text);
        assert_int_equal(archive_write_header(tar, entry), ARCHIVE_OK);
        archive_write_data(tar, item->text, size);
        archive_entry_free(entry);
    }
    archive_write_free(tar);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static void
any_compression_and_spelling_gives_what_a_builder_unpacks(void **state)
{
    static const Item items[] = {{"./", AE_IFDIR, "", 0},
                                 {"lib//é", AE_IFREG, "text", 0},
                                 {"./hard", 0, "lib/é", 0},
                                 {"soft", AE_IFLNK, "hard", 0}};
    static const int filters[] = {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD};
    for (gsize i = 0; i < G_N_ELEMENTS(filters); i++) {
        ws_autofd int input = archive_of(items, G_N_ELEMENTS(items), 1, filters[i]);
        ws_autofd int output = memfd_create("plain", MFD_CLOEXEC);
        assert_true(ws_feature_repack(input, output, NULL));
        lseek(output, 0, SEEK_SET);
        g_autofree char *folder = g_strdup_printf("out-%zu", i);
        g_autofree char *soft = g_build_filename(folder, "soft", NULL);
        assert_true(ws_tar_unpack(output, folder, ".", NULL));
        assert_file(soft, "text");
    }
}

static void
bad_archives_are_refused(void **state)
{
    static const struct {
        Item item;
        guint times;
        const char *part;
    } cases[] = {
        {{"a/../../b", AE_IFREG, "", 0}, 1, "outside it"},
        {{"/b", AE_IFREG, "", 0}, 1, "outside it"},
        {{"a", 0, "../b", 0}, 1, "outside it"},
        {{"a", AE_IFIFO, "", 0}, 1, "no file, folder or link"},
        {{"a", AE_IFREG, "", WS_FEATURE_MAX_BYTES + 1}, 1, "larger than 100 MiB"},
        {{"a", AE_IFDIR, "", 0}, WS_FEATURE_MAX_FILES + 1, "more than 10000 files"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        ws_autofd int input = archive_of(&cases[i].item, 1, cases[i].times, ARCHIVE_FILTER_ZSTD);
        ws_autofd int output = memfd_create("plain", MFD_CLOEXEC);
        g_autoptr(GError) error = NULL;
        assert_false(ws_feature_repack(input, output, &error));
        assert_error(error, WS_ERROR_INVALID, cases[i].part);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_written_url_may_name_loopback),
        cmocka_unit_test(closed_addresses_need_the_operators_word),
        scratch_test(any_compression_and_spelling_gives_what_a_builder_unpacks),
        cmocka_unit_test(bad_archives_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
