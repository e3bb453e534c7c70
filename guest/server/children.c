#include "guest/server/children.h"

#include <glib-unix.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

struct WsChildren {
    GHashTable *watches; /* by pid */
};

typedef struct {
    WsChildEnded ended;
    gpointer data;
} Watch;

static gboolean
on_signal(int fd, GIOCondition condition, gpointer data)
{
    WsChildren *children = data;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) > 0)
        continue;

    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        g_autofree Watch *watch = NULL;
        if (g_hash_table_steal_extended(children->watches, GINT_TO_POINTER(pid), NULL,
                                        (gpointer *)&watch))
            watch->ended(status, watch->data);
    }
    return G_SOURCE_CONTINUE;
}

WsChildren *
ws_children_new(void)
{
    WsChildren *children = g_new(WsChildren, 1);
    children->watches = g_hash_table_new(NULL, NULL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    g_unix_fd_add(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), G_IO_IN, on_signal, children);
    return children;
}

void
ws_children_watch(WsChildren *children, pid_t pid, WsChildEnded ended, gpointer data)
{
    g_hash_table_insert(children->watches, GINT_TO_POINTER(pid),
                        g_memdup2(&(Watch){ended, data}, sizeof(Watch)));
}
