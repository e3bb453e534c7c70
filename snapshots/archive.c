#include "snapshots/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/json.h"
#include "snapshots/commit/walk.h"
#include "snapshots/failure.h"
#include "snapshots/sha256.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"
#include "snapshots/tree.h"

#define CHUNK_SIZE (128 * 1024)
#define HEADER_SIZE 512
#define MAX_LAYER_HOLES_GIB 8
#define LAYER_NAME "layer.tar"
#define CONFIG_NAME "config.json"

typedef struct archive Archive;
typedef struct archive_entry Header;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Header, archive_entry_free)

typedef struct {
    WsSink sink;
    int fd;
    WsSha256 *hash; /* of all that is written; only a layer has one */
    GCancellable *cancellable;

    Archive *tar;
    GString *folder;         /* the path of the one that the stream is in */
    GHashTable *first_names; /* by link group */
    char *chunk;
    guint64 hole_bytes;
} Writer;

/* The warnings are about names that are not in the locale's encoding; their bytes are kept. */
static gboolean
check(Archive *tar, la_ssize_t result, GError **error)
{
    if (result >= ARCHIVE_OK || result == ARCHIVE_WARN)
        return TRUE;
    const char *reason = archive_error_string(tar);
    return ws_fail(error, WS_ERROR_FAILED, "cannot write a tar file: %s",
                   reason != NULL ? reason : "failed");
}

static la_ssize_t
write_block(Archive *tar, void *data, const void *block, size_t size)
{
    Writer *self = data;
    if (self->hash != NULL)
        ws_sha256_add(self->hash, block, size);
    if (ws_fd_write_all(self->fd, block, size))
        return (la_ssize_t)size;
    archive_set_error(tar, errno, "%s", g_strerror(errno));
    return -1;
}

/* Zeros, if @content is NULL. libarchive must be given those of a hole that it leaves out. */
static gboolean
write_bytes(Writer *self, GInputStream *content, guint64 size, GError **error)
{
    static const char zeros[CHUNK_SIZE];
    for (gsize count; (count = MIN(size, CHUNK_SIZE)) > 0; size -= count) {
        const char *bytes = content != NULL ? self->chunk : zeros;
        if (!ws_check_cancelled(self->cancellable, error) ||
            (content != NULL && !ws_input_read(content, self->chunk, count, error)) ||
            !check(self->tar, archive_write_data(self->tar, bytes, count), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
write_content(Writer *self, const WsEntry *file, GInputStream *content, GError **error)
{
    if (!ws_content_is_packed(file))
        return write_bytes(self, content, file->size, error);
    guint64 done = 0;
    for (guint i = 0; i <= ws_entry_count_holes(file); i++) {
        WsRange data = ws_content_data_range(file, i);
        if (!write_bytes(self, NULL, data.offset - done, error) ||
            !write_bytes(self, content, data.length, error))
            return FALSE;
        done = data.offset + data.length;
    }
    return TRUE;
}

/* Docker loads a layer that has a sparse file, but cannot save it again. */
static gboolean
describe_content(Writer *self, const WsEntry *file, Header *header, GError **error)
{
    archive_entry_set_size(header, (la_int64_t)file->size);
    if (!ws_content_is_packed(file))
        return TRUE;
    if (self->hash != NULL) {
        self->hole_bytes += file->size - ws_content_data_size(file);
        return self->hole_bytes >> 30 < MAX_LAYER_HOLES_GIB ||
               ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "the image's sparse files have more than %d GiB of holes, which Docker "
                       "would fill",
                       MAX_LAYER_HOLES_GIB);
    }
    for (guint i = 0; i <= ws_entry_count_holes(file); i++) {
        WsRange data = ws_content_data_range(file, i);
        if (data.length > 0 || data.offset == file->size)
            archive_entry_sparse_add_entry(header, (la_int64_t)data.offset,
                                           (la_int64_t)data.length);
    }
    return TRUE;
}

static Header *
describe_entry(const Writer *self, const WsEntry *entry, const char *path)
{
    Header *header = archive_entry_new();
    archive_entry_copy_pathname(header, path);
    archive_entry_set_mode(header, entry->mode);
    archive_entry_set_uid(header, entry->uid);
    archive_entry_set_gid(header, entry->gid);
    archive_entry_set_mtime(header, entry->mtime_s, entry->mtime_ns);
    archive_entry_set_rdevmajor(header, entry->device_major);
    archive_entry_set_rdevminor(header, entry->device_minor);
    archive_entry_copy_symlink(header, entry->link_target);
    for (guint i = 0; self->hash != NULL && i < ws_entry_count_xattrs(entry); i++) {
        const WsXattr *xattr = &g_array_index(entry->xattrs, WsXattr, i);
        archive_entry_xattr_add_entry(header, xattr->name, g_bytes_get_data(xattr->value, NULL),
                                      g_bytes_get_size(xattr->value));
    }
    return header;
}

static gboolean
add(WsSink *sink, const WsEntry *entry, GInputStream *content, GError **error)
{
    Writer *self = (Writer *)sink;
    if (S_ISSOCK(entry->mode) ||
        (self->hash == NULL && (S_ISCHR(entry->mode) || S_ISBLK(entry->mode))))
        return TRUE;
    g_autofree char *path = self->folder->len == 0
                                ? g_strdup(".")
                                : g_strconcat(self->folder->str, "/", entry->name, NULL);
    g_autoptr(Header) header = describe_entry(self, entry, path);
    if (S_ISDIR(entry->mode))
        g_string_assign(self->folder, path);

    const char *group = entry->link_group;
    const char *first = group != NULL ? g_hash_table_lookup(self->first_names, group) : NULL;
    if (first != NULL) {
        archive_entry_copy_symlink(header, NULL);
        archive_entry_copy_hardlink(header, first);
    } else if (group != NULL) {
        g_hash_table_insert(self->first_names, g_strdup(group), g_steal_pointer(&path));
    }
    return (content == NULL || describe_content(self, entry, header, error)) &&
           check(self->tar, archive_write_header(self->tar, header), error) &&
           (content == NULL || write_content(self, entry, content, error));
}

static gboolean
leave(WsSink *sink, GError **error)
{
    GString *folder = ((Writer *)sink)->folder;
    const char *slash = strrchr(folder->str, '/');
    g_string_truncate(folder, slash != NULL ? slash - folder->str : 0);
    return TRUE;
}

/* With a @hash it is a layer. */
static gboolean
write_folder(WsStore *store, const char *commit, const char *path, int fd, WsSha256 *hash,
             GCancellable *cancellable, GError **error)
{
    g_autoptr(WsTree) tree = ws_tree_open(store, commit, error);
    g_autoptr(WsEntry) top = tree == NULL ? NULL : ws_tree_lookup(tree, path, error);
    if (top == NULL)
        return FALSE;
    if (!S_ISDIR(top->mode))
        return ws_fail(error, WS_ERROR_INVALID, "%s is not a folder", path);

    g_autoptr(GString) folder = g_string_new(NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    Archive *tar = archive_write_new();
    archive_write_set_format_pax(tar);
    archive_write_set_format_option(tar, "pax", "hdrcharset", "BINARY");
    archive_write_set_bytes_per_block(tar, CHUNK_SIZE);
    archive_write_set_bytes_in_last_block(tar, 1);
    Writer self = {{add, leave}, fd, hash, cancellable, tar, folder, names, chunk, 0};
    gboolean is_written =
        check(tar, archive_write_open(tar, &self, NULL, write_block, NULL), error) &&
        ws_commit_walk(store, top, NULL, &self.sink, cancellable, error) &&
        check(tar, archive_write_close(tar), error);
    if (!is_written) {
        /* Else closing would fill the file that failed with zeros, and end it as if whole. */
        self.fd = -1;
        archive_write_close(tar);
    }
    archive_free(tar);
    return is_written;
}

gboolean
ws_archive_folder(WsStore *store, const char *commit, const char *path, int fd,
                  GCancellable *cancellable, GError **error)
{
    return write_folder(store, commit, path, fd, NULL, cancellable, error);
}

/* The header of a regular file. In GNU's format it is one block for any size. */
static gboolean
format_header(char block[HEADER_SIZE], const char *name, gint64 size, GError **error)
{
    g_autoptr(Header) header = archive_entry_new();
    archive_entry_copy_pathname(header, name);
    archive_entry_set_mode(header, S_IFREG | 0644);
    archive_entry_set_size(header, size);

    size_t used = 0;
    g_autoptr(Archive) tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, 0);
    return check(tar, archive_write_open_memory(tar, block, HEADER_SIZE, &used), error) &&
           check(tar, archive_write_header(tar, header), error);
}

static gboolean
write_member_header(int fd, const char *name, gint64 size, GError **error)
{
    char block[HEADER_SIZE];
    return format_header(block, name, size, error) &&
           (ws_fd_write_all(fd, block, sizeof block) ||
            ws_fail_errno(error, "cannot write a tar file"));
}

gboolean
ws_archive_layer(WsStore *store, const WsImage *image, int fd, char out_hash[WS_CHECKSUM_SIZE],
                 GCancellable *cancellable, GError **error)
{
    g_autoptr(WsSha256) hash = ws_sha256_new();
    if (!write_folder(store, image->commit, "/rootfs", fd, hash, cancellable, error))
        return FALSE;
    ws_sha256_finish(hash, out_hash);
    return TRUE;
}

/* The header comes first in the file, but only once the layer is written is its size known. */
static gboolean
write_layer(WsStore *store, const WsImage *image, int fd, char out_hash[WS_CHECKSUM_SIZE],
            GCancellable *cancellable, GError **error)
{
    if (!write_member_header(fd, LAYER_NAME, 0, error) ||
        !ws_archive_layer(store, image, fd, out_hash, cancellable, error))
        return FALSE;
    off_t end = lseek(fd, 0, SEEK_CUR);
    if (end < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return ws_fail_errno(error, "cannot write a tar file");
    return write_member_header(fd, LAYER_NAME, end - HEADER_SIZE, error) &&
           (lseek(fd, end, SEEK_SET) >= 0 || ws_fail_errno(error, "cannot write a tar file"));
}

static gboolean
write_zeros(int fd, gsize size, GError **error)
{
    static const char zeros[2 * HEADER_SIZE];
    return ws_fd_write_all(fd, zeros, size) || ws_fail_errno(error, "cannot write a tar file");
}

static gboolean
write_document(int fd, const char *name, json_object *document, GError **error)
{
    g_autofree char *text = ws_json_format(document, FALSE);
    gsize size = strlen(text);
    return write_member_header(fd, name, (gint64)size, error) &&
           (ws_fd_write_all(fd, text, size) || ws_fail_errno(error, "cannot write a tar file")) &&
           write_zeros(fd, -size % HEADER_SIZE, error);
}

static void
set_only_layer(json_object *config, const char *hash)
{
    g_autofree char *digest = g_strconcat("sha256:", hash, NULL);
    json_object *rootfs = json_object_new_object();
    ws_json_set_string(rootfs, "type", "layers");
    ws_json_set_strv(rootfs, "diff_ids", (const char *[]){digest, NULL});
    json_object_object_add(config, "rootfs", rootfs);
    json_object_object_del(config, "history");
}

static json_object *
describe_manifest(const char *tag)
{
    json_object *item = json_object_new_object();
    ws_json_set_string(item, "Config", CONFIG_NAME);
    ws_json_set_strv(item, "RepoTags", (const char *[]){tag, NULL});
    ws_json_set_strv(item, "Layers", (const char *[]){LAYER_NAME, NULL});
    json_object *manifest = json_object_new_array();
    json_object_array_add(manifest, item);
    return manifest;
}

/* All that follows the layer. */
static gboolean
write_description(WsStore *store, const WsImage *image, const char *tag, const char *hash, int fd,
                  GError **error)
{
    g_autofree char *text = ws_image_load_config(store, image, error);
    g_autoptr(json_object) config = text == NULL ? NULL : ws_json_parse(text, strlen(text), error);
    if (config == NULL)
        return FALSE;
    if (!json_object_is_type(config, json_type_object))
        return ws_fail(error, WS_ERROR_CORRUPT, "the image's config is not a JSON object");
    set_only_layer(config, hash);
    g_autoptr(json_object) manifest = describe_manifest(tag);
    return write_document(fd, CONFIG_NAME, config, error) &&
           write_document(fd, "manifest.json", manifest, error) &&
           write_zeros(fd, 2 * HEADER_SIZE, error);
}

gboolean
ws_archive_image(WsStore *store, const WsImage *image, const char *tag, int fd,
                 GCancellable *cancellable, GError **error)
{
    char hash[WS_CHECKSUM_SIZE];
    return write_layer(store, image, fd, hash, cancellable, error) &&
           write_description(store, image, tag, hash, fd, error);
}

typedef struct {
    char tar[3 * HEADER_SIZE];
    char hash[WS_CHECKSUM_SIZE];
} StandIn;

static gboolean
make_stand_in(const WsImage *image, StandIn *out_layer, GError **error)
{
    *out_layer = (StandIn){0};
    if (!format_header(out_layer->tar, image->commit, 0, error))
        return FALSE;
    ws_sha256(out_layer->tar, sizeof out_layer->tar, out_layer->hash);
    return TRUE;
}

gboolean
ws_archive_stand_in(WsStore *store, const WsImage *image, const char *tag, int fd, GError **error)
{
    StandIn layer;
    return make_stand_in(image, &layer, error) &&
           write_member_header(fd, LAYER_NAME, sizeof layer.tar, error) &&
           (ws_fd_write_all(fd, layer.tar, sizeof layer.tar) ||
            ws_fail_errno(error, "cannot write a tar file")) &&
           write_description(store, image, tag, layer.hash, fd, error);
}

gboolean
ws_archive_is_stand_in(const WsImage *image, const char *digest)
{
    StandIn layer;
    return make_stand_in(image, &layer, NULL) && g_str_has_prefix(digest, "sha256:") &&
           g_str_equal(digest + strlen("sha256:"), layer.hash);
}
