#include "tests/unit/snapshots/layout.h"

struct archive *
tar_begin(const char *path, int filter)
{
    struct archive *tar = archive_write_new();
    assert_int_equal(archive_write_set_format_pax(tar), ARCHIVE_OK);
    assert_int_equal(archive_write_add_filter(tar, filter), ARCHIVE_OK);
    assert_int_equal(archive_write_open_filename(tar, path), ARCHIVE_OK);
    return tar;
}

struct archive_entry *
tar_header(const char *name, guint32 mode)
{
    struct archive_entry *header = archive_entry_new();
    archive_entry_copy_pathname(header, name);
    archive_entry_set_mode(header, mode);
    return header;
}

void
tar_add(struct archive *tar, struct archive_entry *header, const char *text)
{
    if (text != NULL)
        archive_entry_set_size(header, (la_int64_t)strlen(text));
    assert_true(archive_write_header(tar, header) >= ARCHIVE_WARN);
    if (text != NULL)
        assert_int_equal(archive_write_data(tar, text, strlen(text)), strlen(text));
    archive_entry_free(header);
}

void
tar_end(struct archive *tar)
{
    assert_int_equal(archive_write_free(tar), ARCHIVE_OK);
}

static void
add_line(struct archive *tar, const char *line)
{
    g_auto(GStrv) parts = g_regex_split_simple("( -> | => |=)", line, G_REGEX_RAW, 0);
    struct archive_entry *header = tar_header(parts[0], S_IFREG | 0644);
    const char *text = NULL;
    if (parts[1] == NULL) {
        archive_entry_set_mode(header, S_IFDIR | 0755);
    } else if (g_str_equal(parts[1], " -> ")) {
        archive_entry_set_mode(header, S_IFLNK | 0777);
        archive_entry_copy_symlink(header, parts[2]);
    } else if (g_str_equal(parts[1], " => ")) {
        archive_entry_copy_hardlink(header, parts[2]);
    } else {
        text = parts[2];
    }
    tar_add(tar, header, text);
}

void
write_tar(const char *path, const char *const *lines)
{
    struct archive *tar = tar_begin(path, ARCHIVE_FILTER_NONE);
    for (; *lines != NULL; lines++)
        add_line(tar, *lines);
    tar_end(tar);
}

char *
add_blob(const char *type, const void *data, gssize size, const char *more)
{
    size = size < 0 ? (gssize)strlen(data) : size;
    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, data, size);
    g_autofree char *path = g_build_filename("image/blobs/sha256", hash, NULL);
    assert_int_equal(g_mkdir_with_parents("image/blobs/sha256", 0700), 0);
    write_file(path, data, size);
    return g_strdup_printf("{%s \"mediaType\": \"application/vnd.oci.image.%s\", "
                           "\"digest\": \"sha256:%s\", \"size\": %zd}",
                           more, type, hash, size);
}

char *
add_manifest(const char *config, const char *const *layers, const char *more)
{
    g_autofree char *config_descriptor = add_blob("config.v1+json", config, -1, "");
    g_autoptr(GString) manifest = g_string_new(NULL);
    g_string_printf(manifest, "{\"schemaVersion\": 2, \"config\": %s, \"layers\": [",
                    config_descriptor);
    for (guint i = 0; layers[i] != NULL; i++) {
        g_autofree char *data = NULL;
        gsize size = 0;
        assert_true(g_file_get_contents(layers[i], &data, &size, NULL));
        g_autofree char *descriptor = add_blob("layer.v1.tar", data, (gssize)size, "");
        g_string_append_printf(manifest, "%s%s", i == 0 ? "" : ",", descriptor);
    }
    return add_blob("manifest.v1+json", g_string_append(manifest, "]}")->str, -1, more);
}

void
write_index(const char *descriptors)
{
    g_autofree char *index =
        g_strdup_printf("{\"schemaVersion\": 2, \"manifests\": [%s]}", descriptors);
    write_file("image/index.json", index, -1);
    write_file("image/oci-layout", "{\"imageLayoutVersion\": \"1.0.0\"}", -1);
}

void
write_image(const char *config, const char *const *layers)
{
    g_autofree char *descriptor = add_manifest(config, layers, "");
    write_index(descriptor);
}

WsImage *
get_image(WsStore *store, const char *reference)
{
    g_autoptr(GError) error = NULL;
    WsImage *image = ws_image_get(store, &(WsImageRequest){reference, .scratch_folder = "."}, NULL,
                                  NULL, &error);
    assert_no_error(error);
    assert_non_null(image);
    return image;
}

GError *
get_image_error(WsStore *store, const char *reference)
{
    GError *error = NULL;
    assert_null(ws_image_get(store, &(WsImageRequest){reference, .scratch_folder = "."}, NULL, NULL,
                             &error));
    assert_false(g_file_test("repo/refs/heads/images", G_FILE_TEST_EXISTS));
    return error;
}
