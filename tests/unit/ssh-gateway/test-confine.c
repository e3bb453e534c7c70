#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ssh-gateway/confine.h"
#include "tests/unit/unit.h"

typedef struct {
    const char *what;
    gboolean is_allowed;
    long number;
    long arguments[4];
} Call;

/* Descriptors 0 and 9 are pipes, so that a call which gets through does nothing. */
static gboolean
gets_through(const Call *call, gboolean is_confined)
{
    pid_t pid = fork();
    if (pid == 0) {
        int ends[2];
        if (pipe(ends) < 0 || dup2(ends[0], 0) < 0 || dup2(ends[0], 9) < 0 ||
            (is_confined && !ws_confine_self(NULL)))
            _exit(2);
        const long *given = call->arguments;
        long result = syscall(call->number, given[0], given[1], given[2], given[3], 0, 0);
        syscall(SYS_exit_group, result >= 0 || errno != ENOSYS);
    }
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status);
}

static void
it_can_relay_and_no_more(void **state)
{
    const long absent = (long)"/nonexistent/file";
    const Call calls[] = {
        {"a Unix socket", TRUE, SYS_socket, {AF_UNIX, SOCK_STREAM}},
        {"connecting that", TRUE, SYS_connect, {9}},
        {"sending to the client", TRUE, SYS_sendto, {0, 0, 0, MSG_NOSIGNAL}},
        {"reading a file", TRUE, SYS_openat, {AT_FDCWD, absent, O_RDONLY}},
        {"a TCP socket", FALSE, SYS_socket, {AF_INET, SOCK_STREAM}},
        {"a netlink socket", FALSE, SYS_socket, {AF_NETLINK, SOCK_RAW}},
        {"connecting the client's socket", FALSE, SYS_connect, {0}},
        {"the same with high bits", FALSE, SYS_connect, {1L << 32}},
        {"the same by sendto", FALSE, SYS_sendto, {0, 0, 0, MSG_FASTOPEN}},
        {"the same by sendmsg", FALSE, SYS_sendmsg, {0, 0, MSG_FASTOPEN}},
        {"copying it", FALSE, SYS_dup, {0}},
        {"the same by fcntl", FALSE, SYS_fcntl, {0, F_DUPFD, 20}},
        {"a pair to send it over", FALSE, SYS_socketpair, {AF_UNIX, SOCK_STREAM}},
        {"listening", FALSE, SYS_listen, {9}},
        {"writing a file", FALSE, SYS_openat, {AT_FDCWD, absent, O_WRONLY}},
        {"making a file", FALSE, SYS_openat, {AT_FDCWD, absent, O_CREAT}},
        {"removing a file", FALSE, SYS_unlinkat, {AT_FDCWD, absent}},
        {"running a program", FALSE, SYS_execve, {absent}},
        {"signalling", FALSE, SYS_kill, {getpid(), 0}},
        {"the same for a thread", FALSE, SYS_tgkill, {getpid(), getpid(), 0}},
        {"tracing", FALSE, SYS_ptrace, {-1}},
        {"a namespace", FALSE, SYS_unshare, {0}},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(calls); i++) {
        if (!gets_through(&calls[i], FALSE) || gets_through(&calls[i], TRUE) != calls[i].is_allowed)
            fail_msg("%s", calls[i].what);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_can_relay_and_no_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
