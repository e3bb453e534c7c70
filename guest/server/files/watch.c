/* inotify watches single folders. A new one is watched first and read afterwards, so nothing that
 * is made in it is missed; what is seen in both ways is told once. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "guest/server/files/clerk.h"

#define EVENTS                                                                                     \
    (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_EXCL_UNLINK)
#define ROOT_IS_GONE (IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT)

typedef struct {
    WsClerk *clerk;
    const char *root;
    gboolean is_recursive;
    int fd;
    int root_wd;
    GHashTable *folders; /* each one's path from the root, by its watch descriptor */
    GHashTable *found;   /* the paths that were told from a reading, until the queue is empty */
} Watch;

/* How a folder came to be watched, which says what to tell of its content. */
typedef enum {
    WAS_THERE,
    WAS_MOVED_IN,
    WAS_MADE
} Origin;

static void
tell(const Watch *watch, WsFileChange change, const char *path)
{
    g_autofree char *whole = g_build_filename(watch->root, path, NULL);
    struct stat status;
    g_autoptr(WsFileInfo) info =
        change != WS_FILE_REMOVED && change != WS_FILE_MOVED_AWAY && lstat(whole, &status) == 0
            ? ws_clerk_describe(watch->clerk, whole, &status)
            : NULL;
    ws_file_put_event(watch->clerk->out, &(WsFileEvent){change, (char *)path, info});
    ws_clerk_flush_if_full(watch->clerk);
}

static gboolean
fail_to_watch(const Watch *watch, GError **error)
{
    if (errno != ENOSPC && errno != EMFILE)
        return ws_clerk_fail(error, "watch", watch->root);
    return ws_fail(error, WS_ERROR_EXHAUSTED,
                   "cannot watch %s: the user is at the limit of fs.inotify.max_user_%s",
                   watch->root, errno == ENOSPC ? "watches" : "instances");
}

/* Adds the paths of its folders to @below. */
static void
read_folder(const Watch *watch, const char *path, Origin origin, GPtrArray *below)
{
    g_autofree char *whole = g_build_filename(watch->root, path, NULL);
    g_autoptr(DIR) folder = opendir(whole);
    for (const char *name; folder != NULL && (name = ws_folder_next(folder)) != NULL;) {
        struct stat status;
        if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        g_autofree char *child = g_build_filename(path, name, NULL);
        if (origin != WAS_THERE && g_hash_table_add(watch->found, g_strdup(child)))
            tell(watch, WS_FILE_CREATED, child);
        if (origin == WAS_MADE && S_ISREG(status.st_mode) && status.st_size > 0)
            tell(watch, WS_FILE_WRITTEN, child);
        if (S_ISDIR(status.st_mode))
            g_ptr_array_add(below, g_steal_pointer(&child));
    }
}

/* Watches each of @paths and all below. One that has gone, or is closed to the user, is left. */
static gboolean
follow(const Watch *watch, GPtrArray *paths, Origin origin, GError **error)
{
    while (paths->len > 0) {
        g_autofree char *path = g_ptr_array_steal_index(paths, paths->len - 1);
        g_autofree char *whole = g_build_filename(watch->root, path, NULL);
        int wd = inotify_add_watch(watch->fd, whole, EVENTS | IN_DONT_FOLLOW | IN_MASK_ADD);
        if (wd < 0 && (errno == ENOSPC || errno == ENOMEM))
            return fail_to_watch(watch, error);
        if (wd < 0 || wd == watch->root_wd)
            continue;
        g_hash_table_insert(watch->folders, GINT_TO_POINTER(wd), g_strdup(path));
        read_folder(watch, path, origin, paths);
    }
    return TRUE;
}

static gboolean
is_within(const char *path, const char *folder)
{
    gsize length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

static void
leave(const Watch *watch, const char *folder)
{
    GHashTableIter each;
    gpointer path = NULL;
    g_hash_table_iter_init(&each, watch->folders);
    for (gpointer wd; g_hash_table_iter_next(&each, &wd, &path);) {
        if (is_within(path, folder)) {
            inotify_rm_watch(watch->fd, GPOINTER_TO_INT(wd));
            g_hash_table_iter_remove(&each);
        }
    }
    g_hash_table_iter_init(&each, watch->found);
    while (g_hash_table_iter_next(&each, &path, NULL)) {
        if (is_within(path, folder))
            g_hash_table_iter_remove(&each);
    }
}

static gboolean
note_arrival(const Watch *watch, const char *path, guint32 mask, GError **error)
{
    if (g_hash_table_remove(watch->found, path) && (mask & IN_CREATE))
        return TRUE;
    tell(watch, WS_FILE_CREATED, path);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (watch->is_recursive && (mask & IN_ISDIR))
        g_ptr_array_add(paths, g_strdup(path));
    return follow(watch, paths, mask & IN_CREATE ? WAS_MADE : WAS_MOVED_IN, error);
}

static gboolean
note(const Watch *watch, const struct inotify_event *event, GError **error)
{
    guint32 mask = event->mask;
    if (mask & IN_Q_OVERFLOW)
        return ws_fail(error, WS_ERROR_EXHAUSTED,
                       "changes in %s came faster than they were read, and some are lost; watch "
                       "it again, and list it",
                       watch->root);
    if (event->wd == watch->root_wd && (mask & ROOT_IS_GONE))
        return ws_fail(error, WS_ERROR_NOT_FOUND, "%s has been removed or moved", watch->root);
    if (mask & IN_IGNORED)
        g_hash_table_remove(watch->folders, GINT_TO_POINTER(event->wd));
    const char *folder = g_hash_table_lookup(watch->folders, GINT_TO_POINTER(event->wd));
    /* What happens to a folder itself is told by its parent too. */
    if (folder == NULL || event->len == 0)
        return TRUE;

    g_autofree char *path = g_build_filename(folder, event->name, NULL);
    if (mask & (IN_CREATE | IN_MOVED_TO))
        return note_arrival(watch, path, mask, error);
    if (mask & (IN_DELETE | IN_MOVED_FROM))
        g_hash_table_remove(watch->found, path);
    if ((mask & IN_MOVED_FROM) && (mask & IN_ISDIR))
        leave(watch, path);
    tell(watch,
         mask & IN_DELETE       ? WS_FILE_REMOVED
         : mask & IN_MOVED_FROM ? WS_FILE_MOVED_AWAY
         : mask & IN_MODIFY     ? WS_FILE_WRITTEN
                                : WS_FILE_ATTRIBUTES,
         path);
    return TRUE;
}

/* Until it fails. The end of stdin says that the caller has gone. */
static gboolean
relay(const Watch *watch, GError **error)
{
    static char buffer[64 * 1024] __attribute__((aligned(__alignof__(struct inotify_event))));
    for (;;) {
        ssize_t count = read(watch->fd, buffer, sizeof buffer);
        for (const char *at = buffer; at - buffer < count;) {
            const struct inotify_event *event = (const void *)at;
            if (!note(watch, event, error))
                return FALSE;
            at += sizeof *event + event->len;
        }
        if (count > 0)
            continue;
        if (errno != EAGAIN)
            return fail_to_watch(watch, error);
        g_hash_table_remove_all(watch->found);
        ws_clerk_flush(watch->clerk);
        struct pollfd ready[] = {{watch->fd, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
        if (poll(ready, G_N_ELEMENTS(ready), -1) > 0 && ready[1].revents != 0)
            return ws_fail(error, WS_ERROR_CANCELLED, "the watch was ended");
    }
}

gboolean
ws_clerk_watch(WsClerk *clerk, const char *path, GStrv more, GError **error)
{
    g_autoptr(GHashTable) folders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ws_autofd int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    Watch watch = {clerk, path, more[0] != NULL, fd, -1, folders, found};
    struct stat status;
    if (fd < 0 || (watch.root_wd = inotify_add_watch(fd, path, EVENTS | ROOT_IS_GONE)) < 0 ||
        stat(path, &status) < 0)
        return fail_to_watch(&watch, error);
    g_hash_table_insert(folders, GINT_TO_POINTER(watch.root_wd), g_strdup(""));

    g_autoptr(GPtrArray) below = g_ptr_array_new_with_free_func(g_free);
    if (watch.is_recursive)
        read_folder(&watch, "", WAS_THERE, below);
    if (!follow(&watch, below, WAS_THERE, error))
        return FALSE;
    ws_clerk_put_info(clerk, path, &status);
    return relay(&watch, error);
}
