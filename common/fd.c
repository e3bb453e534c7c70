#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void
ws_fd_clear(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void
ws_fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

/* Whether the call that just failed on @fd is worth making again. */
static gboolean
can_retry(int fd, short events)
{
    return errno == EINTR || (errno == EAGAIN && ws_fd_wait(fd, events, G_MAXINT64));
}

gboolean
ws_fd_write_all(int fd, const void *data, gsize size)
{
    for (gsize done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += count;
        else if (!can_retry(fd, POLLOUT))
            return FALSE;
    }
    return TRUE;
}

gssize
ws_fd_read_all(int fd, void *data, gsize size)
{
    gsize done = 0;
    while (done < size) {
        ssize_t count = read(fd, (char *)data + done, size - done);
        if (count == 0)
            break;
        if (count > 0)
            done += count;
        else if (!can_retry(fd, POLLIN))
            return -1;
    }
    return (gssize)done;
}

gint64
ws_deadline_in(gint64 timeout_ms)
{
    return g_get_monotonic_time() + timeout_ms * 1000;
}

gboolean
ws_fd_wait(int fd, short events, gint64 deadline_us)
{
    struct pollfd watch = {.fd = fd, .events = events};
    for (;;) {
        gint64 left_ms = (deadline_us - g_get_monotonic_time()) / 1000;
        int ready = poll(&watch, 1, (int)CLAMP(left_ms, 0, G_MAXINT));
        if (ready > 0)
            return TRUE;
        if (ready < 0 && errno != EINTR)
            return FALSE;
        if (ready == 0 && left_ms <= G_MAXINT) {
            errno = ETIMEDOUT;
            return FALSE;
        }
    }
}
