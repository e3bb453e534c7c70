#include "guest/server/files/clerk.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "guest/server/account.h"

char *
ws_clerk_resolve(const WsClerk *clerk, const char *path)
{
    gboolean is_in_home = g_str_equal(path, "~") || g_str_has_prefix(path, "~/");
    const char *start = is_in_home ? clerk->home : path[0] == '/' ? "/" : clerk->folder;
    /* It also leaves one slash at the start, where the next step would keep two. */
    g_autofree char *joined = g_build_filename("/", start, path + is_in_home, NULL);
    return g_canonicalize_filename(joined, "/");
}

static char *
name_of(GHashTable *known, guint32 id, char *(*look_up)(const char *etc, guint32 id))
{
    char *name = g_hash_table_lookup(known, GUINT_TO_POINTER(id));
    if (name == NULL) {
        name = look_up("/etc", id);
        g_hash_table_insert(known, GUINT_TO_POINTER(id), name);
    }
    return g_strdup(name);
}

WsFileInfo *
ws_clerk_describe(WsClerk *clerk, const char *path, const struct stat *status)
{
    WsFileType type = ws_file_type_of(status->st_mode);
    gint64 seconds =
        CLAMP(status->st_mtim.tv_sec, G_MININT64 / G_USEC_PER_SEC, G_MAXINT64 / G_USEC_PER_SEC - 1);
    WsFileInfo info = {
        .path = g_strdup(path),
        .type = type,
        .target_type = type,
        .format = status->st_mode & S_IFMT,
        .mode = status->st_mode & 07777,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .owner = name_of(clerk->owners, status->st_uid, ws_account_name_user),
        .group = name_of(clerk->groups, status->st_gid, ws_account_name_group),
        .size = status->st_size,
        .modified_us = seconds * G_USEC_PER_SEC + status->st_mtim.tv_nsec / 1000,
    };
    if (type == WS_FILE_LINK) {
        struct stat beyond;
        info.target = g_file_read_link(path, NULL);
        info.target_type =
            stat(path, &beyond) == 0 ? ws_file_type_of(beyond.st_mode) : WS_FILE_OTHER;
    }
    return g_memdup2(&info, sizeof info);
}

void
ws_clerk_put_info(WsClerk *clerk, const char *path, const struct stat *status)
{
    g_autoptr(WsFileInfo) info = ws_clerk_describe(clerk, path, status);
    ws_file_put_info(clerk->out, info);
}

void
ws_clerk_flush(WsClerk *clerk)
{
    if (!ws_fd_write_all(STDOUT_FILENO, clerk->out->data, clerk->out->len))
        _exit(1);
    g_byte_array_set_size(clerk->out, 0);
}

void
ws_clerk_flush_if_full(WsClerk *clerk)
{
    if (clerk->out->len >= WS_FILE_MAX_PAYLOAD)
        ws_clerk_flush(clerk);
}

static WsErrorCode
code_of(int number)
{
    switch (number) {
    case ENOENT:
        return WS_ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return WS_ERROR_DENIED;
    case EEXIST:
    case ENOTEMPTY:
    case EBUSY:
    case ETXTBSY:
        return WS_ERROR_CONFLICT;
    case ENOSPC:
    case EDQUOT:
    case EMFILE:
    case ENOMEM:
        return WS_ERROR_EXHAUSTED;
    case EISDIR:
    case ENOTDIR:
    case EINVAL:
    case ELOOP:
    case ENAMETOOLONG:
        return WS_ERROR_INVALID;
    default:
        return WS_ERROR_FAILED;
    }
}

/* A long path is cut short, so that the reason is not. */
void
ws_clerk_set_error(GError **error, const char *verb, const char *path)
{
    ws_error_set(error, code_of(errno), "cannot %s %.1024s: %s", verb, path, g_strerror(errno));
}

gboolean
ws_clerk_check_regular(const struct stat *status, const char *verb, const char *path,
                       GError **error)
{
    return S_ISREG(status->st_mode) ||
           ws_fail(error, WS_ERROR_INVALID, "cannot %s %s: it is %s", verb, path,
                   S_ISDIR(status->st_mode) ? "a folder" : "not a regular file");
}

gboolean
ws_clerk_make_parents(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (mkdir(parent, 0777) == 0 || errno == EEXIST)
        return TRUE;
    if (errno != ENOENT)
        return ws_clerk_fail(error, "make the folder", parent);
    return ws_clerk_make_parents(parent, error) &&
           (mkdir(parent, 0777) == 0 || errno == EEXIST ||
            ws_clerk_fail(error, "make the folder", parent));
}

void
ws_clerk_ignore_hang_up(void)
{
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
}
