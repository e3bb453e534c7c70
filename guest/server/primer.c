#include "guest/server/primer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol.h"
#include "guest/server/server.h"

#define NOBODY 65534
#define LIFE_S 2
#define MAX_MEMORY (64 * 1024 * 1024)

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, (verdict))
#define REFUSE RETURN(SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(SECCOMP_RET_ALLOW)

/* What a loader needs. With no call about signals, it cannot escape its alarm. */
static struct sock_filter rules[] = {
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
    REFUSE,
    LOAD(nr),
    ALLOW(execve),
    ALLOW(exit_group),
    ALLOW(brk),
    ALLOW(mmap),
    ALLOW(mprotect),
    ALLOW(munmap),
    ALLOW(read),
    ALLOW(pread64),
    ALLOW(fstat),
    ALLOW(newfstatat),
    ALLOW(faccessat2),
    ALLOW(getuid),
    ALLOW(geteuid),
    ALLOW(getgid),
    ALLOW(getegid),
    ALLOW(getpid),
    ALLOW(getcwd),
    ALLOW(uname),
    ALLOW(futex),
    ALLOW(lseek),
    ALLOW(close),
#ifdef __x86_64__
    ALLOW(arch_prctl),
    ALLOW(getpgrp),
#endif
    ALLOW(set_tid_address),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 1, 0),
    REFUSE,
    LOAD(args[2]),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, ~(O_CLOEXEC | O_LARGEFILE), 0, 1),
    REFUSE,
    RETURN(SECCOMP_RET_ALLOW),
};

G_GNUC_NORETURN static void
run(gboolean has_probe)
{
    static char script[] = "[ -x /bin/bash ] && exec bash -c 'exec cat /etc/passwd'";
    char *const *argv = has_probe ? (char *[]){"/bin/sh", "-c", script, NULL}
                                  : (char *[]){"/bin/cat", "/etc/passwd", NULL};
    struct sock_fprog filter = {G_N_ELEMENTS(rules), rules};
    alarm(LIFE_S);
    closefrom(0);
    if (setrlimit(RLIMIT_AS, &(struct rlimit){MAX_MEMORY, MAX_MEMORY}) == 0 &&
        chroot(WS_DISK_MOUNT WS_DISK_ROOTFS) == 0 && chdir("/") == 0 && setgid(NOBODY) == 0 &&
        setuid(NOBODY) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execve(argv[0], argv, (char *[]){"LANG=C.UTF-8", "PATH=/usr/bin:/bin", NULL});
    _exit(1);
}

pid_t
ws_primer_start(gboolean has_probe)
{
    cpu_set_t cpus;
    pid_t pid = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1 ? fork() : -1;
    if (pid == 0)
        run(has_probe);
    return MAX(pid, 0);
}
