#include "snapshots/oci/layout-tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/files.h"
#include "snapshots/failure.h"

#define BLOCK_SIZE (64 * 1024)
#define MAX_FILES 65536
#define PART_NAME "\\A\\./(index\\.json|blobs/sha256/[0-9a-f]{64})\\z"

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

static gboolean
fail_reading(Archive *in, GError **error)
{
    const char *reason = archive_error_string(in);
    return ws_fail(error, WS_ERROR_CORRUPT, "the upload is not a sound tar file: %s",
                   reason != NULL ? reason : "it is damaged");
}

static gboolean
is_part(struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    return name != NULL && archive_entry_filetype(entry) == AE_IFREG &&
           archive_entry_hardlink(entry) == NULL &&
           g_regex_match_simple(PART_NAME, name, G_REGEX_RAW, 0);
}

/* What is counted is what is written: a sparse entry can be far larger than its file. */
static gboolean
write_part(Archive *in, const char *path, guint64 *room, GCancellable *cancellable, GError **error)
{
    ws_autofd int out = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (out < 0)
        return ws_fail_errno(error, "cannot write %s", path);
    g_autofree char *block = g_malloc(BLOCK_SIZE);
    for (la_ssize_t count; (count = archive_read_data(in, block, BLOCK_SIZE)) != 0;) {
        if (count < 0)
            return fail_reading(in, error);
        if ((guint64)count > *room)
            return ws_fail(error, WS_ERROR_INVALID,
                           "the layout is larger than the workspace's disk; raise --disk");
        *room -= count;
        if (!ws_check_cancelled(cancellable, error))
            return FALSE;
        if (!ws_fd_write_all(out, block, count))
            return ws_fail_errno(error, "cannot write %s", path);
    }
    return TRUE;
}

gboolean
ws_layout_unpack(int fd, const char *folder, guint64 limit, GCancellable *cancellable,
                 GError **error)
{
    g_autofree char *blobs = g_build_filename(folder, "blobs", "sha256", NULL);
    if (!ws_make_folder(blobs, error))
        return FALSE;
    g_autoptr(Archive) in = archive_read_new();
    archive_read_support_format_tar(in);
    lseek(fd, 0, SEEK_SET);
    if (archive_read_open_fd(in, fd, BLOCK_SIZE) != ARCHIVE_OK)
        return fail_reading(in, error);
    for (guint count = 0; count <= MAX_FILES; count++) {
        struct archive_entry *entry = NULL;
        int status = archive_read_next_header(in, &entry);
        if (status == ARCHIVE_EOF)
            return TRUE;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_reading(in, error);
        g_autofree char *path =
            is_part(entry) ? g_build_filename(folder, archive_entry_pathname(entry), NULL) : NULL;
        if (path != NULL && !write_part(in, path, &limit, cancellable, error))
            return FALSE;
    }
    return ws_fail(error, WS_ERROR_INVALID, "the layout has more than %d files", MAX_FILES);
}
