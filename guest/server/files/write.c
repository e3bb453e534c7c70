/* The file is not touched until all of its content has come. That is then copied into it, where a
 * rename would lose its owner and its other names, and show watchers a name that is not its own. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/files/clerk.h"

#define PIECE_SIZE (1024 * 1024)
#define LOCK_WAIT_MS 5000

typedef struct {
    const char *path;
    int mode;         /* or -1 */
    GByteArray *head; /* the first of the content, so that a small file needs no spool */
    int spool_fd;     /* the rest */
    off_t spooled;
} Upload;

/* Only so that a caller hears of a mistake before it has sent everything. */
static gboolean
check_writable(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return ws_clerk_check_regular(&status, "write", path, error) &&
               (access(path, W_OK) == 0 || ws_clerk_fail(error, "write", path));
    if (errno == ENOENT && lstat(path, &status) == 0)
        return TRUE; /* a link to a file that is yet to be made */
    g_autofree char *above = g_strdup(path);
    while (errno == ENOENT) {
        g_autofree char *below = above;
        above = g_path_get_dirname(below);
        if (access(above, W_OK | X_OK) == 0)
            return TRUE;
    }
    return ws_clerk_fail(error, "write", path);
}

/* Takes @size bytes from stdin, or fewer at its end. On failure errno says why. */
static gboolean
keep(Upload *upload, gsize size)
{
    guint kept = upload->head->len;
    if (kept < PIECE_SIZE)
        return ws_fd_read_all(STDIN_FILENO,
                              g_byte_array_set_size(upload->head, kept + size)->data + kept,
                              size) >= 0;
    errno = ENOSPC;
    ssize_t count = upload->spool_fd < 0 ? -1 : 1;
    for (off_t end = upload->spooled + (off_t)size; count > 0 && upload->spooled < end;)
        count = splice(STDIN_FILENO, NULL, upload->spool_fd, &upload->spooled,
                       end - upload->spooled, 0);
    return count >= 0;
}

static gboolean
receive(Upload *upload, GError **error)
{
    guint8 head[WS_FILE_HEAD_SIZE];
    while (ws_fd_read_all(STDIN_FILENO, head, sizeof head) == sizeof head) {
        WsFilePart part;
        if (!ws_file_head_parse(head, &part, error))
            return FALSE;
        if (part.kind == WS_FILE_PART_END)
            return TRUE;
        if (!keep(upload, part.size - sizeof head))
            return ws_clerk_fail(error, "write", upload->path);
    }
    return ws_fail(error, WS_ERROR_CANCELLED, "the content of %s was cut off", upload->path);
}

/* Two uploads must not mix. But the lock may be a program's, which could hold it for ever. */
static void
await_other_writers(int fd)
{
    gint64 deadline_us = ws_deadline_in(LOCK_WAIT_MS);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           g_get_monotonic_time() < deadline_us)
        g_usleep(5 * 1000);
}

/* So that a full disk does not leave half of the old content. These three leave errno. */
static gboolean
reserve(const Upload *upload, int fd, const struct stat *before)
{
    struct stat spool;
    gboolean shares_disk = fstat(upload->spool_fd, &spool) == 0 && spool.st_dev == before->st_dev;
    off_t needed = upload->head->len + (shares_disk ? 0 : upload->spooled);
    return before->st_size == 0 || needed <= before->st_blocks * 512 ||
           fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, needed) == 0 || errno != ENOSPC;
}

/* The spool gives up each piece before the file takes it, so the disk need not hold both. */
static gboolean
copy_content(const Upload *upload, int fd)
{
    if (!ws_fd_write_all(fd, upload->head->data, upload->head->len))
        return FALSE;
    g_autofree guint8 *piece = upload->spooled > 0 ? g_malloc(PIECE_SIZE) : NULL;
    for (off_t done = 0; done < upload->spooled;) {
        ssize_t count = pread(upload->spool_fd, piece, PIECE_SIZE, done);
        if (count <= 0)
            return FALSE;
        fallocate(upload->spool_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, done, count);
        if (!ws_fd_write_all(fd, piece, count))
            return FALSE;
        done += count;
    }
    return TRUE;
}

static gboolean
fill(const Upload *upload, int fd, struct stat *out_status)
{
    await_other_writers(fd);
    struct stat before;
    if (fstat(fd, &before) < 0 || !reserve(upload, fd, &before))
        return FALSE;
    mode_t mode = upload->mode >= 0 ? (mode_t)upload->mode : before.st_mode & 07777;
    off_t size = upload->head->len + upload->spooled;
    if ((mode != (before.st_mode & 07777) && fchmod(fd, mode) < 0) || !copy_content(upload, fd) ||
        ((size < before.st_size || size == 0) && ftruncate(fd, size) < 0))
        return FALSE;
    /* Writing has cleared these, and only the owner may set them again. */
    if (mode & (S_ISUID | S_ISGID))
        fchmod(fd, mode);
    return fstat(fd, out_status) == 0;
}

static gboolean
commit(WsClerk *clerk, const Upload *upload, GError **error)
{
    const char *path = upload->path;
    const int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    ws_clerk_ignore_hang_up();
    ws_autofd int fd = open(path, flags);
    gboolean is_new = fd < 0 && errno == ENOENT;
    if (is_new && !ws_clerk_make_parents(path, error))
        return FALSE;
    if (is_new)
        fd = open(path, flags | O_CREAT, upload->mode >= 0 ? upload->mode : 0666);
    struct stat status;
    if (fd >= 0 && fill(upload, fd, &status)) {
        ws_clerk_put_info(clerk, path, &status);
        return TRUE;
    }
    ws_clerk_set_error(error, "write", path);
    g_autofree char *made = is_new && fd >= 0 ? realpath(path, NULL) : NULL;
    if (made != NULL)
        unlink(made);
    return FALSE;
}

gboolean
ws_clerk_write(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    if (!check_writable(path, error))
        return FALSE;
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, WS_CLERK_PIPE_SIZE);
    ws_file_put_end(clerk->out);
    ws_clerk_flush(clerk);
    g_autoptr(GByteArray) head = g_byte_array_new();
    int mode = more[0] != NULL ? (int)(g_ascii_strtoull(more[0], NULL, 8) & 07777) : -1;
    Upload upload = {path, mode, head, clerk->spool_fd, 0};
    return receive(&upload, error) && commit(clerk, &upload, error);
}
