#include "guest/server/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/limits.h"

pid_t
ws_cgroup_fork(const char *name, guint64 namespaces, GError **error)
{
    g_autofree char *path = g_build_filename(WS_CONTAINER_CGROUP, name, NULL);
    mkdir(path, 0755);
    ws_autofd int cgroup = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP | namespaces, .exit_signal = SIGCHLD, .cgroup = cgroup};
    pid_t pid = cgroup < 0 ? -1 : (pid_t)syscall(SYS_clone3, &args, sizeof args);
    if (pid < 0) {
        ws_limits_explain_fork(error);
        rmdir(path);
    }
    return pid;
}

gboolean
ws_cgroup_write(const char *path, const char *value, GError **error)
{
    ws_autofd int fd = open(path, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && ws_fd_write_all(fd, value, strlen(value))) ||
           ws_fail_errno(error, "cannot write %s", path);
}

void
ws_cgroup_kill(const char *name)
{
    g_autofree char *path = g_build_filename(WS_CONTAINER_CGROUP, name, "cgroup.kill", NULL);
    g_autoptr(GError) error = NULL;
    if (!ws_cgroup_write(path, "1", &error))
        g_printerr("%s\n", error->message);
}

void
ws_cgroup_signal(const char *name, int number)
{
    g_autofree char *path = g_build_filename(WS_CONTAINER_CGROUP, name, "cgroup.procs", NULL);
    g_autofree char *pids = NULL;
    if (!g_file_get_contents(path, &pids, NULL, NULL))
        return;
    char *at = pids;
    for (pid_t pid; (pid = (pid_t)g_ascii_strtoll(at, &at, 10)) > 0;)
        kill(pid, number);
}

gboolean
ws_cgroup_remove(const char *name)
{
    g_autofree char *path = g_build_filename(WS_CONTAINER_CGROUP, name, NULL);
    return rmdir(path) == 0 || errno == ENOENT;
}
