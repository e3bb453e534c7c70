#include "guest/server/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/account.h"
#include "guest/server/cgroup.h"
#include "guest/server/limits.h"
#include "guest/server/rootfs.h"
#include "guest/server/trust.h"

#define JOINED_NAMESPACES (CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP)
#define STOP_GRACE_MS 3000
#define HANG_UP_GRACE_MS 500
#define REPORT_FD 3

struct WsContainer {
    int init_pidfd;
    int agent_pidfd;
    guint last_session;
    void (*ended)(gpointer data);
    gpointer data;
};

static gboolean
set_up(const WsContainerSpec *spec, GError **error)
{

    if (!ws_rootfs_enter(spec, error))
        return FALSE;

    /* A workspace whose disk is full, or whose passwd file is damaged, must boot to be mended. */
    g_autoptr(GError) distrust = NULL;
    if (!ws_trust_install(spec->authority, spec->is_new, &distrust))
        g_printerr("agent: %s\n", distrust->message);
    g_autoptr(WsAccount) account = ws_account_find("/etc", spec->container_user, NULL);
    /* The saved root id lets init signal everyone at the end. */
    if (account != NULL && (setresgid(account->gid, account->gid, 0) < 0 ||
                            setresuid(account->uid, account->uid, 0) < 0))
        return ws_fail_errno(error, "cannot become containerUser");
    return TRUE;
}

/* Sessions are the agent's children, not init's, so init cannot wait for them. */
static gboolean
signal_all_and_wait(int number, guint timeout_ms)
{
    gint64 deadline = ws_deadline_in(timeout_ms);
    for (; kill(-1, number) == 0; number = 0) {
        if (g_get_monotonic_time() >= deadline)
            return FALSE;
        g_usleep(10 * 1000);
    }
    return TRUE;
}

/* Interactive shells ignore SIGTERM. But SIGHUP would kill a program that is saving its work. */
static void
end_all_processes(void)
{
    if (seteuid(0) == 0 && !signal_all_and_wait(SIGTERM, STOP_GRACE_MS - HANG_UP_GRACE_MS))
        signal_all_and_wait(SIGHUP, HANG_UP_GRACE_MS);
}

/* Reports an empty text once it is ready, or else what went wrong. */
G_GNUC_NORETURN static void
run_init(const WsContainerSpec *spec, int report_fd)
{
    dup2(report_fd, REPORT_FD);
    closefrom(REPORT_FD + 1);
    prctl(PR_SET_NAME, "init");
    /* The kernel reaps the children of a process that ignores SIGCHLD. */
    signal(SIGCHLD, SIG_IGN);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_SETMASK, &stop, NULL);

    g_autoptr(GError) error = NULL;
    const char *report = set_up(spec, &error) ? "" : error->message;
    if (!ws_fd_write_all(REPORT_FD, report, strlen(report) + 1) || error != NULL)
        _exit(1);
    close(REPORT_FD);

    /* A sender outside the namespace has no pid in it: only the agent may end init. */
    siginfo_t info = {0};
    while (sigwaitinfo(&stop, &info) != SIGTERM || info.si_pid != 0)
        continue;
    end_all_processes();
    _exit(0);
}

static void
on_init_ended(int wait_status, gpointer data)
{
    WsContainer *container = data;
    container->ended(container->data);
}

WsContainer *
ws_container_start(const WsContainerSpec *spec, WsChildren *children, void (*ended)(gpointer data),
                   gpointer data, GError **error)
{
    /* The container inherits it. */
    if (sethostname(spec->hostname, strlen(spec->hostname)) < 0)
        return ws_fail_errno_null(error, "cannot set the host name");
    if (!ws_limits_apply(spec->pids, error))
        return NULL;
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return ws_fail_errno_null(error, "cannot make a pipe");
    ws_autofd int report_fd = pipe_fds[0];
    pid_t pid = ws_cgroup_fork("", JOINED_NAMESPACES | CLONE_NEWPID, error);
    if (pid == 0)
        run_init(spec, pipe_fds[1]);
    close(pipe_fds[1]);
    if (pid < 0)
        return NULL;

    ws_limits_spare(pid);
    char report[1024] = "its init ended at once";
    if (ws_fd_read_all(report_fd, report, sizeof report - 1) < 0 || report[0] != '\0') {
        waitpid(pid, NULL, 0);
        return ws_fail_null(error, WS_ERROR_FAILED, "the container did not start: %s", report);
    }

    WsContainer *container = g_new(WsContainer, 1);
    *container = (WsContainer){pidfd_open(pid, 0), pidfd_open(getpid(), 0), 0, ended, data};
    ws_children_watch(children, pid, on_init_ended, container);
    return container;
}

void
ws_container_stop(WsContainer *container)
{
    ws_limits_open_reserve();
    pidfd_send_signal(container->init_pidfd, SIGTERM, NULL, 0);
}

void
ws_container_free(WsContainer *container)
{
    ws_fd_clear(&container->init_pidfd);
    ws_fd_clear(&container->agent_pidfd);
    g_free(container);
}

pid_t
ws_container_fork(WsContainer *container, char **out_cgroup, GError **error)
{
    if (setns(container->init_pidfd, CLONE_NEWPID) < 0) {
        ws_error_set_errno(error, "cannot enter the container");
        return -1;
    }
    *out_cgroup = g_strdup_printf("session-%u", ++container->last_session);
    pid_t pid = ws_cgroup_fork(*out_cgroup, 0, error);
    if (pid != 0)
        setns(container->agent_pidfd, CLONE_NEWPID);
    return pid;
}

gboolean
ws_container_join(const WsContainer *container, GError **error)
{
    return setns(container->init_pidfd, JOINED_NAMESPACES) == 0 ||
           ws_fail_errno(error, "cannot enter the container");
}

gboolean
ws_container_visit(const WsContainer *container,
                   gboolean (*work)(gconstpointer data, GError **error), gconstpointer data,
                   GError **error)
{
    ws_autofd int home = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    /* Process 1 shares its root folder with the kernel's threads. */
    if (home < 0 || unshare(CLONE_FS) < 0 || setns(container->init_pidfd, CLONE_NEWNS) < 0)
        return ws_fail_errno(error, "cannot enter the container");
    gboolean is_done = work(data, error);
    if (setns(home, CLONE_NEWNS) < 0)
        g_error("cannot leave the container: %s", g_strerror(errno));
    return is_done;
}
