#include "common/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

char *
ws_socket_short_path(const char *path, int *out_folder, GError **error)
{
    *out_folder = -1;
    if (g_path_is_absolute(path) && strlen(path) < sizeof((struct sockaddr_un){0}).sun_path)
        return g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return ws_fail_errno_null(error, "cannot open %s", folder);
    *out_folder = fd;
    return g_strdup_printf("/proc/self/fd/%d/%s", fd, name);
}

static int
open_socket(const char *path, gboolean is_listener, GError **error)
{
    ws_autofd int folder = -1;
    g_autofree char *short_path = ws_socket_short_path(path, &folder, error);
    if (short_path == NULL)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, short_path, sizeof address.sun_path);
    const struct sockaddr *generic = (const struct sockaddr *)&address;

    ws_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && is_listener && bind(fd, generic, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return g_steal_fd(&fd);
    if (fd >= 0 && !is_listener && connect(fd, generic, sizeof address) == 0)
        return g_steal_fd(&fd);
    ws_error_set_errno(error, "cannot %s %s", is_listener ? "listen on" : "connect to", path);
    return -1;
}

int
ws_socket_listen(const char *path, GError **error)
{
    unlink(path);
    return open_socket(path, TRUE, error);
}

int
ws_socket_connect(const char *path, GError **error)
{
    return open_socket(path, FALSE, error);
}

gboolean
ws_socket_send_fd(int socket_fd, const char *text, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {.bytes = {0}};
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);

    struct iovec part = {(char *)text, strlen(text)};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL) == (ssize_t)part.iov_len;
}

void
ws_socket_tune_tcp(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){6}, sizeof(int));
}
