#include "guest/server/identity.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

/* Nothing can be mounted over a file that is unlinked, so an earlier cover goes first. */
static void
cover(const char *target, const char *text)
{
    static const char own[] = "/dev/.cover";
    umount2(target, MNT_DETACH | UMOUNT_NOFOLLOW);
    ws_autofd int fd = open(own, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0 && ws_fd_write_all(fd, text, strlen(text)))
        mount(own, target, NULL, MS_BIND, NULL);
    unlink(own);
}

void
ws_identity_cover_hostname(const char *name)
{
    g_autofree char *wanted = g_strconcat(name, "\n", NULL);
    struct stat status;
    g_autofree char *found = NULL;
    if (lstat("/etc/hostname", &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size <= HOST_NAME_MAX + 1 &&
        g_file_get_contents("/etc/hostname", &found, NULL, NULL) && !g_str_equal(found, wanted))
        cover("/etc/hostname", wanted);
}

/* The kernel lets a user namespace mount /proc only while there is one of which nothing is
 * covered. Without that, sandboxes such as a browser's would no longer start. */
static void
keep_whole_proc(void)
{
    if (mkdir("/dev/.whole", 0700) == 0 && mkdir("/dev/.whole/proc", 0555) == 0)
        mount("/proc", "/dev/.whole/proc", NULL, MS_BIND, NULL);
}

gboolean
ws_identity_change(const char *name, GError **error)
{
    if (sethostname(name, strlen(name)) < 0)
        return ws_fail_errno(error, "cannot set the host name");
    ws_identity_cover_hostname(name);

    g_autofree char *id = NULL;
    keep_whole_proc();
    if (g_file_get_contents("/proc/sys/kernel/random/uuid", &id, NULL, NULL))
        cover(BOOT_ID, id);
    return TRUE;
}
