#include "client/cli/copier.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

struct WsCopier {
    const char *path;
    const WsTarEdits *edits;
    const char *name; /* NULL when packing */
    int own_fd;
    int other_fd;
    GThread *thread;
    GError *error;
    gint has_failed; /* atomic */
};

static gpointer
run(gpointer data)
{
    WsCopier *copier = data;
    gboolean is_done =
        copier->name == NULL
            ? ws_tar_pack_edited(copier->path, copier->edits, copier->own_fd, &copier->error)
            : ws_tar_unpack(copier->own_fd, copier->path, copier->name, &copier->error);
    g_atomic_int_set(&copier->has_failed, !is_done);
    ws_fd_clear(&copier->own_fd);
    return NULL;
}

static WsCopier *
start(const char *path, const WsTarEdits *edits, const char *name, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return ws_fail_errno_null(error, "cannot make a pipe");
    WsCopier *copier = g_new(WsCopier, 1);
    *copier =
        (WsCopier){path, edits, name, .own_fd = ends[name == NULL], .other_fd = ends[name != NULL]};
    copier->thread = g_thread_new("copier", run, copier);
    return copier;
}

WsCopier *
ws_copier_pack(const char *path, const WsTarEdits *edits, GError **error)
{
    return start(path, edits, NULL, error);
}

WsCopier *
ws_copier_unpack(const char *destination, const char *name, GError **error)
{
    return start(destination, NULL, name, error);
}

int
ws_copier_fd(const WsCopier *copier)
{
    return copier->other_fd;
}

gboolean
ws_copier_finish(WsCopier *copier, GError *peer_error, GError **error)
{
    gboolean has_failed_first = g_atomic_int_get(&copier->has_failed);
    ws_fd_clear(&copier->other_fd);
    g_thread_join(copier->thread);
    g_autoptr(GError) own = copier->error;
    g_autoptr(GError) peer = peer_error;
    g_free(copier);
    if (own == NULL && peer == NULL)
        return TRUE;
    g_propagate_error(error, g_error_copy(has_failed_first || peer == NULL ? own : peer));
    return FALSE;
}
