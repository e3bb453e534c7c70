/* The container's cgroups. Each session has its own, which is how all that it started is found. */
#pragma once
#include <glib.h>
#include <sys/types.h>

#define WS_CONTAINER_CGROUP "/sys/fs/cgroup/workspace"

/* Makes a cgroup below the container's, or the container's own if @name is "", and forks into it
 * with the CLONE_NEW* flags in @namespaces. Returns as fork() does. */
pid_t ws_cgroup_fork(const char *name, guint64 namespaces, GError **error);

/* Writes one of the kernel's control files. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_cgroup_write(const char *path, const char *value, GError **error);

void ws_cgroup_kill(const char *name);

/* Unlike that, this misses a process that is forked meanwhile. */
void ws_cgroup_signal(const char *name, int number);

/* Fails while a process is left in it. */
gboolean ws_cgroup_remove(const char *name);
