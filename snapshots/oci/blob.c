#include "snapshots/oci/blob.h"

#include <fcntl.h>

#include "common/error.h"
#include "common/fd.h"
#include "snapshots/oci/reference.h"
#include "snapshots/sha256.h"

struct WsBlob {
    int fd;
    char *digest;
    WsSha256 *hash;
    guint8 buffer[256 * 1024];
};

/* Returns -1 for a pipe or a device, which could hold up the reader for ever. */
static int
open_regular(const char *path, gsize *out_size, GError **error)
{
    struct stat status;
    ws_autofd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        ws_error_set_errno(error, "cannot read %s", path);
        return -1;
    }
    if (!S_ISREG(status.st_mode)) {
        ws_error_set(error, WS_ERROR_INVALID, "%s is not a regular file", path);
        return -1;
    }
    *out_size = status.st_size;
    return g_steal_fd(&fd);
}

static gboolean
check_hash(const char *hex, const char *digest, GError **error)
{
    return g_strcmp0(hex, ws_digest_hex(digest)) == 0 ||
           ws_fail(error, WS_ERROR_CORRUPT, "the content of %s does not match that digest", digest);
}

WsBlob *
ws_blob_open(const char *folder, const char *digest, GError **error)
{
    g_autofree char *path = g_build_filename(folder, ws_digest_hex(digest), NULL);
    gsize size = 0;
    int fd = open_regular(path, &size, error);
    if (fd < 0)
        return NULL;
    WsBlob *self = g_new(WsBlob, 1);
    self->fd = fd;
    self->digest = g_strdup(digest);
    self->hash = ws_sha256_new();
    return self;
}

void
ws_blob_free(WsBlob *self)
{
    ws_fd_clear(&self->fd);
    g_free(self->digest);
    ws_sha256_free(self->hash);
    g_free(self);
}

gssize
ws_blob_next(WsBlob *self, const void **out_data, GError **error)
{
    gssize count = ws_fd_read_all(self->fd, self->buffer, sizeof self->buffer);
    if (count < 0)
        ws_error_set_errno(error, "cannot read %s", self->digest);
    else
        ws_sha256_add(self->hash, self->buffer, count);
    *out_data = self->buffer;
    return count;
}

gboolean
ws_blob_verify(WsBlob *self, GError **error)
{
    const void *data = NULL;
    for (gssize count = 1; count != 0;) {
        count = ws_blob_next(self, &data, error);
        if (count < 0)
            return FALSE;
    }
    char hex[WS_CHECKSUM_SIZE];
    ws_sha256_finish(self->hash, hex);
    return check_hash(hex, self->digest, error);
}

GBytes *
ws_blob_load(const char *path, const char *digest, GError **error)
{
    gsize size = 0;
    ws_autofd int fd = open_regular(path, &size, error);
    if (fd < 0)
        return NULL;
    if (size > WS_MAX_IMAGE_JSON)
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is too large", path);

    g_autofree char *data = g_malloc(size);
    gssize count = ws_fd_read_all(fd, data, size);
    if (count < 0)
        return ws_fail_errno_null(error, "cannot read %s", path);
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&data), count);
    return digest == NULL || ws_blob_check(bytes, digest, error) ? g_steal_pointer(&bytes) : NULL;
}

char *
ws_blob_digest(GBytes *bytes)
{
    char hex[WS_CHECKSUM_SIZE];
    ws_sha256(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), hex);
    return g_strconcat("sha256:", hex, NULL);
}

gboolean
ws_blob_check(GBytes *bytes, const char *digest, GError **error)
{
    g_autofree char *actual = ws_blob_digest(bytes);
    return check_hash(ws_digest_hex(actual), digest, error);
}
