#include "ssh-gateway/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"

#define DESCRIPTOR_BITS 10

static const struct {
    int resource;
    rlim_t most;
} limits[] = {
    {RLIMIT_CORE, 0},
    {RLIMIT_FSIZE, 0},
    {RLIMIT_NOFILE, 1 << DESCRIPTOR_BITS},
#ifndef __SANITIZE_ADDRESS__
    /* Room for every channel to have full windows. */
    {RLIMIT_DATA, (rlim_t)1536 << 20},
#endif
};

static const char *const always_allowed[] = {
    /* memory */
    "brk", "madvise", "mmap", "mprotect", "mremap", "munmap",
    /* descriptors that it has */
    "close", "eventfd2", "fstat", "getdents64", "getpeername", "getsockname", "getsockopt", "lseek",
    "poll", "ppoll", "pread64", "read", "readv", "recvfrom", "recvmsg", "setsockopt", "shutdown",
    "write", "writev",
    /* what libraries look up */
    "access", "faccessat", "getegid", "geteuid", "getgid", "getpid", "getrandom", "gettid",
    "getuid", "newfstatat", "sched_getaffinity", "sched_getattr", "statx", "sysinfo", "uname",
    /* time, signals and threads */
    "alarm", "clock_gettime", "clock_nanosleep", "exit", "exit_group", "futex", "gettimeofday",
    "restart_syscall", "rseq", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sched_yield",
    "set_robust_list", "setitimer", "sigaltstack"};

/* A call is allowed if one of its arguments, under a mask, has a value. */
typedef struct {
    const char *name;
    guint argument;
    guint64 mask;
    guint64 value;
} Condition;

/* The client's socket belongs to the host's network. So it must not be copied, and neither
 * connect() nor TCP Fast Open may point it at another peer. */
static const Condition conditions[] = {
    {"socket", 0, G_MAXUINT32, AF_UNIX},
    {"sendto", 3, MSG_FASTOPEN, 0},
    {"sendmsg", 2, MSG_FASTOPEN, 0},
    {"fcntl", 1, G_MAXUINT32, F_GETFD},
    {"fcntl", 1, G_MAXUINT32, F_SETFD},
    {"fcntl", 1, G_MAXUINT32, F_GETFL},
    {"fcntl", 1, G_MAXUINT32, F_SETFL},
    {"openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {"clone", 0, CLONE_THREAD, CLONE_THREAD},
    {"prctl", 0, G_MAXUINT32, PR_SET_NAME},
};

static gboolean
allow_if(scmp_filter_ctx filter, const Condition *condition)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(condition->name),
                            1,
                            SCMP_CMP(condition->argument, SCMP_CMP_MASKED_EQ, condition->mask,
                                     condition->value)) == 0;
}

static gboolean
add_rules(scmp_filter_ctx filter)
{
    gboolean is_whole = allow_if(filter, &(Condition){"tgkill", 0, G_MAXUINT32, getpid()});
    for (gsize i = 0; i < G_N_ELEMENTS(always_allowed); i++)
        is_whole &= seccomp_rule_add(filter, SCMP_ACT_ALLOW,
                                     seccomp_syscall_resolve_name(always_allowed[i]), 0) == 0;
    for (gsize i = 0; i < G_N_ELEMENTS(conditions); i++)
        is_whole &= allow_if(filter, &conditions[i]);
    /* Any descriptor but 0. The kernel ignores an argument's high bits, and a comparison would not.
     */
    for (guint64 bit = 1; bit < 1 << DESCRIPTOR_BITS; bit <<= 1)
        is_whole &= allow_if(filter, &(Condition){"connect", 0, bit, bit});
    return is_whole;
}

static gboolean
lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return FALSE;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
    return setrlimit(resource, &limit) == 0;
}

gboolean
ws_confine_self(GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(limits); i++) {
        if (!lower_limit(limits[i].resource, limits[i].most))
            return ws_fail_errno(error, "cannot set a resource limit");
    }
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    gboolean is_loaded = filter != NULL &&
                         seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) == 0 &&
                         add_rules(filter) && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return is_loaded || ws_fail(error, WS_ERROR_UNSUPPORTED,
                                "cannot load a seccomp filter; the kernel needs "
                                "CONFIG_SECCOMP_FILTER");
}
