#include "guest/server/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/cgroup.h"

/* For the agent, the initramfs and the kernel, whose tables and free lists grow with the memory. */
#define FIXED_RESERVE (G_GUINT64_CONSTANT(40) << 20)
#define RESERVED_PART 32

/* The agent and each of the kernel's threads weigh 100. */
#define CPU_WEIGHT "50"

static struct {
    guint pids;
    guint64 memory;
    int events_fd;
    guint64 kills_told;
} limits = {.events_fd = -1};

static gboolean
write_limit(const char *path, guint64 limit, GError **error)
{
    g_autofree char *number = g_strdup_printf("%" G_GUINT64_FORMAT, limit);
    return ws_cgroup_write(path, limit != 0 ? number : "max", error);
}

static guint64
count_kills(void)
{
    static const char key[] = "\noom_kill ";
    char events[256] = "";
    const char *line =
        pread(limits.events_fd, events, sizeof events - 1, 0) > 0 ? strstr(events, key) : NULL;
    return line != NULL ? g_ascii_strtoull(line + strlen(key), NULL, 10) : 0;
}

gboolean
ws_limits_apply(guint pids, GError **error)
{
    struct sysinfo machine;
    if (sysinfo(&machine) < 0)
        return ws_fail_errno(error, "cannot tell the size of the memory");
    guint64 total = (guint64)machine.totalram * machine.mem_unit;
    limits.pids = pids;
    limits.memory = total - FIXED_RESERVE - total / RESERVED_PART;

    gboolean is_new = mkdir(WS_CONTAINER_CGROUP, 0755) == 0;
    ws_fd_clear(&limits.events_fd);
    limits.events_fd = open(WS_CONTAINER_CGROUP "/memory.events", O_RDONLY | O_CLOEXEC);
    limits.kills_told = is_new ? 0 : count_kills();
    return write_limit(WS_CONTAINER_CGROUP "/pids.max", pids, error) &&
           write_limit(WS_CONTAINER_CGROUP "/memory.max", limits.memory, error) &&
           ws_cgroup_write(WS_CONTAINER_CGROUP "/cpu.weight", CPU_WEIGHT, error);
}

static void
write_or_log(const char *path, const char *value)
{
    g_autoptr(GError) error = NULL;
    if (!ws_cgroup_write(path, value, &error))
        g_printerr("agent: %s\n", error->message);
}

void
ws_limits_spare(pid_t init)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/oom_score_adj", init);
    write_or_log(path, "-1000");
}

void
ws_limits_open_reserve(void)
{
    write_or_log(WS_CONTAINER_CGROUP "/memory.max", "max");
}

void
ws_limits_explain_fork(GError **error)
{
    if (errno != EAGAIN || limits.pids == 0)
        ws_error_set_errno(error, "cannot start a process");
    else
        ws_error_set(error, WS_ERROR_EXHAUSTED,
                     "cannot start a process, as the workspace is at its limit of %u processes and "
                     "threads; `workspace stop` ends them, and `workspace update --pids` raises it",
                     limits.pids);
}

guint64
ws_limits_kills_told(void)
{
    return limits.kills_told;
}

char *
ws_limits_tell_of_kills(guint64 told, gboolean is_for_terminal)
{
    guint64 kills = count_kills();
    if (kills <= told)
        return NULL;
    limits.kills_told = kills;
    return g_strdup_printf("workspace: out of memory: the kernel killed %" G_GUINT64_FORMAT
                           " %s. Processes and tmpfs files may use %" G_GUINT64_FORMAT
                           " MiB in all; `workspace update --memory` raises that%s",
                           kills - told, kills - told == 1 ? "process" : "processes",
                           limits.memory >> 20, is_for_terminal ? "\r\n" : "\n");
}
