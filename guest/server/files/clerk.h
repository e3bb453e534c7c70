/* What the parts of a process that serves a request about files (common/file-wire.h) share. */
#pragma once
#include <sys/stat.h>

#include "common/file-wire.h"

/* For content. With the usual size, the agent and this process would take turns for each part. */
#define WS_CLERK_PIPE_SIZE (512 * 1024)

typedef struct {
    const char *folder; /* where relative paths start */
    const char *home;
    int spool_fd;    /* for a write: a file with no name, outside the container's mounts; or -1 */
    GByteArray *out; /* the parts that are not yet sent */
    GHashTable *owners; /* these two hold the names that have been looked up, by id */
    GHashTable *groups;
} WsClerk;

/* Serves a request for the absolute @path. @more has the words that follow it in argv. */
typedef gboolean WsClerkWork(WsClerk *clerk, const char *path, GStrv more, GError **error);

WsClerkWork ws_clerk_stat, ws_clerk_list, ws_clerk_read;    /* read.c */
WsClerkWork ws_clerk_watch;                                 /* watch.c */
WsClerkWork ws_clerk_write;                                 /* write.c */
WsClerkWork ws_clerk_mkdir, ws_clerk_move, ws_clerk_remove; /* change.c */

/* @path as an absolute one. As with a shell's `cd`, ".." takes off the name before it. */
char *ws_clerk_resolve(const WsClerk *clerk, const char *path);

/* @status is that of @path. */
WsFileInfo *ws_clerk_describe(WsClerk *clerk, const char *path, const struct stat *status);
void ws_clerk_put_info(WsClerk *clerk, const char *path, const struct stat *status);

/* Sends what has been put; the second only if that is much. If nobody listens, the process ends. */
void ws_clerk_flush(WsClerk *clerk);
void ws_clerk_flush_if_full(WsClerk *clerk);

/* "cannot @verb @path", with the reason and the code that errno gives. */
void ws_clerk_set_error(GError **error, const char *verb, const char *path);
#define ws_clerk_fail(...) (ws_clerk_set_error(__VA_ARGS__), FALSE)

/* Only these have content: opening anything else could block, or set a device going. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_clerk_check_regular(const struct stat *status, const char *verb, const char *path,
                                GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_clerk_make_parents(const char *path, GError **error);

/* For a change that must not be left half done if the caller hangs up. */
void ws_clerk_ignore_hang_up(void);
