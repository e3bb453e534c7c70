#include "common/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"

const char *
ws_backup_kind_name(WsBackupKind kind)
{
    static const char *const names[WS_BACKUP_KIND_COUNT] = {
        [WS_BACKUP_ORIGIN] = "origin", [WS_BACKUP_STEP] = "step", [WS_BACKUP_GAP] = "gap",
        [WS_BACKUP_PUT] = "put",       [WS_BACKUP_DROP] = "drop", [WS_BACKUP_DONE] = "done",
        [WS_BACKUP_FAILED] = "failed",
    };
    return names[kind];
}

gboolean
ws_backup_is_piece(const char *name)
{
    static GRegex *piece;
    if (g_once_init_enter(&piece)) {
        const char *pattern = "^(" WS_BACKUP_FILES "/[0-9a-f]{64}|" WS_BACKUP_OBJECTS
                              "/[0-9a-f]{2}/[0-9a-f]{62}\\.(filez|dirtree|dirmeta|commit))\\z";
        g_once_init_leave(&piece, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    }
    return g_regex_match(piece, name, 0, NULL);
}

static gboolean
visit_folder(const char *top, const char *folder, WsPieceFunc visit, gpointer data, GError **error)
{
    g_autofree char *path = g_build_filename(top, folder, NULL);
    g_autoptr(DIR) listing = opendir(path);
    if (listing == NULL)
        return errno == ENOENT || ws_fail_errno(error, "cannot list %s", path);
    for (const struct dirent *item; (item = readdir(listing)) != NULL;) {
        g_autofree char *name = g_build_filename(folder, item->d_name, NULL);
        struct stat status;
        if (!ws_backup_is_piece(name))
            continue;
        if (fstatat(dirfd(listing), item->d_name, &status, 0) < 0)
            return ws_fail_errno(error, "cannot read %s/%s", top, name);
        if (S_ISREG(status.st_mode) && !visit(name, status.st_size, data, error))
            return FALSE;
    }
    return TRUE;
}

gboolean
ws_backup_visit_pieces(const char *folder, WsPieceFunc visit, gpointer data, GError **error)
{
    for (guint prefix = 0; prefix <= 0xff; prefix++) {
        g_autofree char *objects = g_strdup_printf(WS_BACKUP_OBJECTS "/%02x", prefix);
        if (!visit_folder(folder, objects, visit, data, error))
            return FALSE;
    }
    return visit_folder(folder, WS_BACKUP_FILES, visit, data, error);
}

gboolean
ws_backup_check_format(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, WS_BACKUP_FORMAT_FILE, NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &text, NULL, &failure) &&
        !g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return ws_fail(error, WS_ERROR_FAILED, "%s", failure->message);
    guint64 format = text != NULL && g_str_has_prefix(text, WS_BACKUP_FORMAT_PREFIX)
                         ? g_ascii_strtoull(text + strlen(WS_BACKUP_FORMAT_PREFIX), NULL, 10)
                         : 0;
    if (format == 0)
        return ws_fail(error, WS_ERROR_INVALID, "%s is not a backup of workspaced", folder);
    return format <= WS_BACKUP_FORMAT || ws_fail(error, WS_ERROR_UNSUPPORTED,
                                                 "%s is a backup in format %" G_GUINT64_FORMAT
                                                 ", and this workspaced knows only %d; upgrade it",
                                                 folder, format, WS_BACKUP_FORMAT);
}

/* Where the filesystem cannot lock a folder, as NFS cannot, it goes without. */
int
ws_backup_lock(const char *folder, GError **error)
{
    ws_autofd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        ws_error_set_errno(error, "cannot open %s", folder);
    else if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        ws_error_set(error, WS_ERROR_CONFLICT, "another backup or restore is using %s", folder);
    else
        return g_steal_fd(&fd);
    return -1;
}
