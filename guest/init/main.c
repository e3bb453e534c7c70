/* The agent: process 1 of a workspace's VM. */
#include <fcntl.h>
#include <signal.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#include "common/error.h"
#include "guest/init/boot.h"
#include "guest/init/device.h"
#include "guest/init/platform.h"

static gboolean
run(GError **error)
{
    if (!ws_boot(error))
        return FALSE;
    const WsPlatform *platform = ws_platform_open(error);
    g_autofree char *port = platform == NULL ? NULL : ws_device_find_port("workspaced", error);
    if (port == NULL)
        return FALSE;
    int fd = open(port, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return ws_fail_errno(error, "cannot open %s", port);
    return ws_server_run(platform, fd, error);
}

int
main(void)
{
    if (getpid() != 1) {
        g_printerr("workspaced-agent runs only as the init of a workspace's VM\n");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);

    g_autoptr(GError) error = NULL;
    if (!run(&error))
        g_printerr("agent: %s\n", error->message);
    tcdrain(STDERR_FILENO);
    /* The host runs the VM so that a reboot ends it. */
    reboot(RB_AUTOBOOT);
    return 1;
}
