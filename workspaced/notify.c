#include "workspaced/notify.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/fd.h"

static struct sockaddr_un manager = {.sun_family = AF_UNIX};
static gsize path_length;

void
ws_notify_init(void)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    if (path != NULL && (*path == '/' || *path == '@') && strlen(path) < sizeof manager.sun_path) {
        path_length = g_strlcpy(manager.sun_path, path, sizeof manager.sun_path);
        if (*path == '@')
            manager.sun_path[0] = '\0';
    }
    g_unsetenv("NOTIFY_SOCKET");
}

void
ws_notify(const char *state)
{
    if (path_length == 0)
        return;
    ws_autofd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), 0, (const struct sockaddr *)&manager,
                         offsetof(struct sockaddr_un, sun_path) + path_length) < 0)
        g_warning("Cannot tell the service manager %s: %s", state, g_strerror(errno));
}
