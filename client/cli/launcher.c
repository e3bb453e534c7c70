#include "client/cli/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "common/places.h"
#include "common/process.h"
#include "common/socket.h"

#define START_TIMEOUT_MS (120 * 1000)

pid_t
ws_launcher_find_daemon(void)
{
    g_autofree char *path = ws_home_path(WS_DAEMON_LOCK);
    ws_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

static void
leave_session(gpointer unused)
{
    setsid();
}

/* Gives the descriptor on which the daemon will report, or -1. */
static int
spawn(const char *log_path, GError **error)
{
    g_autofree char *installed = ws_installed_path(WS_INSTALLED_DAEMON);
    g_autofree char *program = ws_program_find(installed, error);
    g_autofree char *home = ws_home_path(NULL);
    if (program == NULL || !ws_make_folder(home, error))
        return -1;
    ws_autofd int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int ends[2];
    if (log < 0 || pipe2(ends, O_CLOEXEC) < 0) {
        ws_error_set_errno(error, "cannot open %s", log_path);
        return -1;
    }
    ws_autofd int report = ends[0];

    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDERR_MERGE);
    g_subprocess_launcher_take_stdout_fd(launcher, g_steal_fd(&log));
    g_subprocess_launcher_take_fd(launcher, ends[1], 3);
    g_subprocess_launcher_set_child_setup(launcher, leave_session, NULL, NULL);
    g_autoptr(GSubprocess) process =
        g_subprocess_launcher_spawn(launcher, error, program, "--ready-fd=3", NULL);
    return process != NULL ? g_steal_fd(&report) : -1;
}

static gboolean
refuse_to_start(GError **error)
{
    g_autofree char *home = ws_home_path(NULL);
    if (access(home, X_OK) < 0 && errno == EACCES)
        return ws_fail(error, WS_ERROR_DENIED,
                       "%s belongs to the system's daemon; use sudo, or `workspace login`", home);
    return ws_fail(error, WS_ERROR_UNAVAILABLE,
                   "the system's daemon is not running; run: systemctl start workspaced");
}

/* It is no failure if another client's daemon got there first. */
static gboolean
start(GError **error)
{
    g_autofree char *log_path = ws_home_path(WS_DAEMON_LOG);
    ws_autofd int report = spawn(log_path, error);
    if (report < 0)
        return FALSE;
    char said[4096] = "";
    if (ws_fd_read_all(report, said, sizeof said - 1) <= 0)
        return ws_fail(error, WS_ERROR_UNAVAILABLE, "the daemon did not start; see %s", log_path);
    return g_str_equal(said, WS_DAEMON_READY) || g_str_has_prefix(said, WS_DAEMON_TAKEN) ||
           ws_fail(error, WS_ERROR_UNAVAILABLE, "the daemon did not start: %s", said);
}

gboolean
ws_launcher_ensure_daemon(GError **error)
{
    g_autofree char *path = ws_home_path(WS_API_SOCKET);
    for (gint64 deadline = ws_deadline_in(START_TIMEOUT_MS); g_get_monotonic_time() < deadline;) {
        ws_autofd int fd = ws_socket_connect(path, NULL);
        if (fd >= 0)
            return TRUE;
        if (ws_launcher_find_daemon() != 0)
            g_usleep(10 * 1000);
        else if (ws_home_is_system())
            return refuse_to_start(error);
        else if (!start(error))
            return FALSE;
    }
    return ws_fail(error, WS_ERROR_TIMED_OUT, "the daemon (process %d) does not listen on %s",
                   ws_launcher_find_daemon(), path);
}
