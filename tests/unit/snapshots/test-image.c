#include "tests/unit/snapshots/layout.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#include "common/fd.h"
#include "tests/unit/snapshots/model.h"

#define PLATFORM(architecture)                                                                     \
    "\"platform\": {\"os\": \"linux\", \"architecture\": \"" architecture "\"},"
#define TAG(name) "\"annotations\": {\"org.opencontainers.image.ref.name\": \"" name "\"},"

static char *
hash_of(const char *path)
{
    return g_strndup(run("sha256sum", path), 64);
}

static void
write_hello(const char *config)
{
    write_tar("layer", STRINGS("etc/hello=hello\n"));
    write_image(config, STRINGS("layer"));
}

static void
an_image_becomes_a_commit_that_ostree_reads(void **state)
{
    write_hello("{\"os\": \"linux\", \"architecture\": \"" WS_ARCHITECTURE "\", \"config\": "
                "{\"User\": \"dev\", \"Env\": [\"A=1\"], \"Labels\": {\"devcontainer.metadata\": "
                "\"[]\"}}}");
    g_autoptr(WsImage) image = get_image(*state, "oci:image");

    assert_string_equal(image->user, "dev");
    assert_true(g_strv_equal((const char *const *)image->env, STRINGS("A=1")));
    assert_string_equal(image->metadata, "[]");
    assert_contains(run("cat", "image/index.json"), image->digest);
    assert_names(*state, image->commit, "/", "docker rootfs volumes ");
    assert_string_equal(run("ostree", "--repo=repo", "cat", image->commit, "/rootfs/etc/hello"),
                        "hello\n");
    assert_contains(run("ostree", "--repo=repo", "fsck"), "no errors found");
}

static void
a_stored_image_is_not_read_again(void **state)
{
    write_hello(PLAIN_CONFIG);
    g_autoptr(WsImage) first = get_image(*state, "oci:image");
    g_autofree char *hash = hash_of("layer");
    g_autofree char *blob = g_build_filename("image/blobs/sha256", hash, NULL);
    assert_int_equal(g_unlink(blob), 0);

    g_autoptr(WsImage) second = get_image(*state, "oci:image");
    assert_string_equal(second->commit, first->commit);
    assert_null(second->user);
    assert_null(second->env[0]);
    assert_null(second->metadata);
}

#define CONFIG_WITH(members)                                                                       \
    "{\"os\": \"linux\", \"architecture\": \"" WS_ARCHITECTURE "\", \"config\": {" members "}}"

static void
the_command_is_read_and_never_refused(void **state)
{
    write_hello(
        CONFIG_WITH("\"Entrypoint\": [\"a\", \"b\"], \"Cmd\": \"c d\", \"WorkingDir\": \"/w\""));
    g_autoptr(WsImage) image = get_image(*state, "oci:image");
    assert_true(g_strv_equal((const char *const *)image->entrypoint, STRINGS("a", "b")));
    assert_true(g_strv_equal((const char *const *)image->command, STRINGS("c d")));
    assert_string_equal(image->folder, "/w");

    write_hello(CONFIG_WITH("\"Entrypoint\": [], \"Cmd\": [\"a\", 1], \"WorkingDir\": 2"));
    g_autoptr(WsImage) odd = get_image(*state, "oci:image");
    assert_true(odd->entrypoint == NULL && odd->command == NULL && odd->folder == NULL);
}

static void
a_disk_becomes_an_image_that_is_found_by_its_key(void **state)
{
    const char *config = CONFIG_WITH("\"User\": \"dev\"");
    g_autofree char *disk = commit_of(*state, "/rootfs/", "/rootfs/a=1", "/rootfs/b => /rootfs/a",
                                      "/volumes/", "/volumes/source=2", "/stray=3");
    g_autoptr(WsImage) image = ws_image_from_commit(*state, disk, config, NULL);
    assert_non_null(image);
    assert_string_equal(image->user, "dev");
    assert_names(*state, image->commit, "/", "docker rootfs volumes ");
    assert_names(*state, image->commit, "/volumes", "");
    assert_text(*state, image->commit, "/rootfs/b", "1");
    build_disk(*state, image->commit, SMALL_DISK, "disk");
    g_autofree char *loaded = ws_image_load_config(*state, image, NULL);
    assert_string_equal(loaded, config);

    g_autoptr(WsImage) empty = ws_image_get_empty(*state, NULL);
    assert_names(*state, empty->commit, "/rootfs", "");
    g_autoptr(WsImage) other_files = ws_image_from_commit(*state, empty->commit, config, NULL);
    g_autoptr(WsImage) other_config = ws_image_from_commit(*state, disk, PLAIN_CONFIG, NULL);
    assert_string_not_equal(other_files->digest, image->digest);
    assert_string_not_equal(other_config->digest, image->digest);

    g_autofree char *key = g_strnfill(64, 'a');
    g_autoptr(WsImage) found = NULL;
    assert_true(ws_image_find_built(*state, NULL, key, &found, NULL) && found == NULL);
    assert_true(ws_image_keep_built(*state, NULL, key, image, NULL));
    assert_true(ws_image_find_built(*state, NULL, key, &found, NULL) && found != NULL);
    assert_string_equal(found->commit, image->commit);
    assert_contains(run("ostree", "--repo=repo", "fsck"), "no errors found");

    g_autofree char *rootless = commit_of(*state, "/rootfs -> volumes");
    g_autoptr(GError) error = NULL;
    assert_null(ws_image_from_commit(*state, rootless, config, &error));
    assert_error(error, WS_ERROR_CORRUPT, "not a folder");
}

/* From version 25 that is an OCI layout and a manifest.json. A layer may come twice. */
static void
what_docker_saves_is_read_from_a_file_with_no_name(void **state)
{
    write_tar("layer", STRINGS("hello=hello\n"));
    g_autofree char *layer = hash_of("layer");
    g_autofree char *config =
        g_strdup_printf("{\"os\": \"linux\", \"architecture\": \"%s\", \"rootfs\": {\"type\": "
                        "\"layers\", \"diff_ids\": [\"sha256:%s\", \"sha256:%s\"]}}",
                        WS_ARCHITECTURE, layer, layer);
    write_image(config, STRINGS("layer", "layer"));
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, config, -1);
    g_autofree char *manifest =
        g_strdup_printf("[{\"Config\": \"blobs/sha256/%s\", \"RepoTags\": null, "
                        "\"Layers\": [\"blobs/sha256/%s\", \"blobs/sha256/%s\"]}]",
                        hash, layer, layer);
    write_file("image/manifest.json", manifest, -1);
    run("tar", "-Cimage", "-cf", "saved", "blobs", "index.json", "manifest.json", "oci-layout");
    ws_autofd int fd = open("saved", O_RDONLY | O_CLOEXEC);
    assert_int_equal(g_unlink("saved"), 0);

    g_autoptr(GError) error = NULL;
    g_autoptr(WsImage) image = ws_image_get_saved(*state, NULL, fd, NULL, ".", NULL, NULL, &error);
    assert_no_error(error);
    assert_text(*state, image->commit, "/rootfs/hello", "hello\n");
}

static void
a_stored_name_needs_no_registry(void **state)
{
    write_hello(PLAIN_CONFIG);
    g_autoptr(WsImage) stored = get_image(*state, "oci:image");
    g_autofree char *hash =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, "docker://example.test/a:latest", -1);
    g_autofree char *ref = g_strconcat("images/names/", hash, NULL);
    assert_true(ws_store_set_ref(*state, ref, stored->commit, NULL));

    /* With no scratch folder, a fetch would fail before it began. */
    WsImageRequest request = {"example.test/a", .scratch_folder = "missing"};
    g_autoptr(WsImage) image = ws_image_get(*state, &request, NULL, NULL, NULL);
    assert_non_null(image);
    assert_string_equal(image->digest, stored->digest);
    request.pull = TRUE;
    assert_null(ws_image_get(*state, &request, NULL, NULL, NULL));
}

static void
an_upload_and_a_build_are_only_their_owners(void **state)
{
    write_hello(PLAIN_CONFIG);
    run("tar", "-Cimage", "-cf", "upload", ".");
    ws_autofd int fd = open("upload", O_RDONLY | O_CLOEXEC);
    const WsImageAccess alice = {.owner = "alice"};
    const WsImageAccess *const others[] = {&(WsImageAccess){.owner = "al"}, NULL};
    WsImageRequest request = {"upload:oci:/absent", ".", FALSE, &alice, &fd, 100};
    g_autoptr(GError) too_large = NULL;
    assert_null(ws_image_get(*state, &request, NULL, NULL, &too_large));
    assert_error(too_large, WS_ERROR_INVALID, "larger than the workspace's disk");
    request.upload_limit = 1 << 20;
    g_autoptr(WsImage) image = ws_image_get(*state, &request, NULL, NULL, NULL);
    assert_text(*state, image->commit, "/rootfs/etc/hello", "hello\n");
    assert_true(ws_image_keep_built(*state, &alice, image->commit, image, NULL));

    request.upload = NULL;
    assert_true(ws_images_forget(*state, "al", NULL));
    g_autoptr(WsImage) again = ws_image_get(*state, &request, NULL, NULL, NULL);
    assert_string_equal(again->commit, image->commit);
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++) {
        WsImage *found = NULL;
        request.access = others[i];
        assert_null(ws_image_get(*state, &request, NULL, NULL, NULL));
        assert_true(ws_image_find_built(*state, others[i], image->commit, &found, NULL));
        assert_null(found);
    }
}

static void
note_progress(const WsProgressEvent *event, gpointer steps)
{
    if (event->total > 0 && event->done == event->total)
        g_string_append_printf(steps, "%s\n", event->text);
}

static void
a_docker_archive_comes_through_skopeo(void **state)
{
    write_tar("layer", STRINGS("hello=hello\n"));
    g_autofree char *hash = hash_of("layer");
    g_autofree char *config =
        g_strdup_printf("{\"os\": \"linux\", \"architecture\": \"%s\", "
                        "\"rootfs\": {\"type\": \"layers\", \"diff_ids\": [\"sha256:%s\"]}}",
                        WS_ARCHITECTURE, hash);
    write_image(config, STRINGS("layer"));
    run("skopeo", "copy", "oci:image", "docker-archive:image.tar");
    assert_int_equal(g_mkdir("scratch", 0700), 0);

    g_autoptr(GError) error = NULL;
    g_autoptr(GString) steps = g_string_new(NULL);
    WsImageRequest request = {"docker-archive:image.tar", .scratch_folder = "scratch"};
    g_autoptr(WsImage) image =
        ws_image_get(*state, &request, &(WsProgress){note_progress, steps}, NULL, &error);
    assert_no_error(error);
    assert_text(*state, image->commit, "/rootfs/hello", "hello\n");
    assert_contains(steps->str, "Fetching the image\nStoring the image\n");
    assert_int_equal(g_rmdir("scratch"), 0);
}

static void
tags_and_platforms_choose_the_manifest(void **state)
{
    write_tar("ours", STRINGS("ours="));
    write_tar("theirs", STRINGS("theirs="));
    g_autofree char *theirs =
        add_manifest(PLAIN_CONFIG, STRINGS("theirs"), PLATFORM("s390x") TAG("a"));
    g_autofree char *ours = add_manifest(PLAIN_CONFIG, STRINGS("ours"), PLATFORM(WS_ARCHITECTURE));
    g_autofree char *both = g_strdup_printf("{\"manifests\": [%s, %s]}", theirs, ours);
    g_autofree char *nested = add_blob("index.v1+json", both, -1, TAG("b"));
    g_autofree char *descriptors = g_strjoin(",", theirs, nested, NULL);
    write_index(descriptors);

    g_autoptr(GError) untagged = get_image_error(*state, "oci:image");
    assert_error(untagged, WS_ERROR_INVALID, "several images");
    g_autoptr(GError) unknown = get_image_error(*state, "oci:image:c");
    assert_error(unknown, WS_ERROR_NOT_FOUND, "no such image");
    g_autoptr(WsImage) image = get_image(*state, "oci:image:b");
    assert_names(*state, image->commit, "/rootfs", "ours ");
}

static void
another_architecture_is_refused(void **state)
{
    write_hello("{\"os\": \"linux\", \"architecture\": \"s390x\"}");
    g_autoptr(GError) error = get_image_error(*state, "oci:image");
    assert_error(error, WS_ERROR_UNSUPPORTED, "built for linux/s390x");
}

static void
a_missing_image_is_named(void **state)
{
    for (const char *const *name = STRINGS("oci:missing", "docker-archive:missing"); *name;
         name++) {
        g_autoptr(GError) error = get_image_error(*state, *name);
        assert_error(error, WS_ERROR_NOT_FOUND, *name);
    }
}

static void
a_broken_archive_gives_skopeos_reason(void **state)
{
    write_file("image.tar", "not an archive", -1);
    g_autoptr(GError) error = get_image_error(*state, "docker-archive:image.tar");
    assert_error(error, WS_ERROR_FAILED, "docker-archive:image.tar: loading tar component");
}

static void
every_blob_is_verified(void **state)
{
    write_hello(PLAIN_CONFIG);
    g_auto(GStrv) blobs = g_strsplit(run("find", "image/blobs", "-type", "f"), "\n", -1);
    assert_int_equal(g_strv_length(blobs), 3 + 1);
    for (guint i = 0; i < 3; i++) {
        GStatBuf status;
        assert_int_equal(g_stat(blobs[i], &status), 0);
        overwrite(blobs[i], status.st_size, " ", 1);
        g_autoptr(GError) error = get_image_error(*state, "oci:image");
        assert_error(error, WS_ERROR_CORRUPT, "does not match that digest");
        write_hello(PLAIN_CONFIG);
    }
}

static void
a_manifest_cannot_point_outside_the_image(void **state)
{
    static const char *const cases[][2] = {
        {"{\"digest\": \"sha256:../../../layer\"}", "is not SHA-256"},
        {"{\"urls\": [\"https://example.test/layer\"]}", "at a URL"},
    };
    g_autofree char *config = add_blob("config.v1+json", PLAIN_CONFIG, -1, "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *manifest =
            g_strdup_printf("{\"config\": %s, \"layers\": [%s]}", config, cases[i][0]);
        g_autofree char *descriptor = add_blob("manifest.v1+json", manifest, -1, "");
        write_index(descriptor);
        g_autoptr(GError) error = get_image_error(*state, "oci:image");
        assert_contains(error->message, cases[i][1]);
    }
}

static gpointer
get_in_thread(gpointer store)
{
    return ws_image_get(store, &(WsImageRequest){"oci:image", .scratch_folder = "."}, NULL, NULL,
                        NULL);
}

static void
concurrent_gets_agree(void **state)
{
    write_hello(PLAIN_CONFIG);
    GThread *threads[4];
    for (gsize i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new(NULL, get_in_thread, *state);
    g_autoptr(WsImage) first = get_image(*state, "oci:image");
    for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autoptr(WsImage) image = g_thread_join(threads[i]);
        assert_non_null(image);
        assert_string_equal(image->commit, first->commit);
    }
}

static void
cancel(const WsProgressEvent *event, gpointer cancellable)
{
    g_cancellable_cancel(cancellable);
}

static void
a_cancelled_get_can_be_repeated(void **state)
{
    write_hello(PLAIN_CONFIG);
    g_autoptr(GError) error = NULL;
    g_autoptr(GCancellable) cancellable = g_cancellable_new();
    assert_null(ws_image_get(*state, &(WsImageRequest){"oci:image", .scratch_folder = "."},
                             &(WsProgress){cancel, cancellable}, cancellable, &error));
    assert_error(error, WS_ERROR_CANCELLED, "cancelled");

    g_autoptr(WsImage) image = get_image(*state, "oci:image");
    assert_text(*state, image->commit, "/rootfs/etc/hello", "hello\n");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(an_image_becomes_a_commit_that_ostree_reads),
        store_test(a_stored_image_is_not_read_again),
        store_test(the_command_is_read_and_never_refused),
        store_test(a_disk_becomes_an_image_that_is_found_by_its_key),
        store_test(what_docker_saves_is_read_from_a_file_with_no_name),
        store_test(a_stored_name_needs_no_registry),
        store_test(an_upload_and_a_build_are_only_their_owners),
        store_test(a_docker_archive_comes_through_skopeo),
        store_test(tags_and_platforms_choose_the_manifest),
        store_test(another_architecture_is_refused),
        store_test(a_missing_image_is_named),
        store_test(a_broken_archive_gives_skopeos_reason),
        store_test(every_blob_is_verified),
        store_test(a_manifest_cannot_point_outside_the_image),
        store_test(concurrent_gets_agree),
        store_test(a_cancelled_get_can_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
