/* What the client that writes a backup shares with the daemon that sends or restores one. Its
 * folder is described in docs/storage-format.md, and its stream in docs/api.md. */
#pragma once
#include <glib.h>

#define WS_BACKUP_FORMAT 1

/* In the folder. */
#define WS_BACKUP_FORMAT_FILE "format"
#define WS_BACKUP_MANIFEST "manifest"
#define WS_BACKUP_OBJECTS "objects"
#define WS_BACKUP_FILES "files"

/* The stream is a series of records: the line "KIND NAME SIZE", then that many bytes. */
typedef enum {
    WS_BACKUP_ORIGIN, /* the first: a text that tells this daemon from others */
    WS_BACKUP_STEP,   /* a text of progress */
    WS_BACKUP_GAP,    /* a text that says what the backup lacks */
    WS_BACKUP_PUT,    /* the piece NAME */
    WS_BACKUP_DROP,   /* the piece NAME is not needed once the new manifest is in place */
    WS_BACKUP_DONE,   /* the last: the manifest */
    WS_BACKUP_FAILED, /* or else: an error, as in the API */
    WS_BACKUP_KIND_COUNT,
} WsBackupKind;

const char *ws_backup_kind_name(WsBackupKind kind);

/* A piece is a file that is named by its content: an OSTree object, or one of the state folder. */
gboolean ws_backup_is_piece(const char *name);

/* Calls @visit for each piece in the backup at @folder. Blocks. */
typedef gboolean (*WsPieceFunc)(const char *name, guint64 size, gpointer data, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_visit_pieces(const char *folder, WsPieceFunc visit, gpointer data,
                                GError **error);

/* The text of the format file. */
#define WS_BACKUP_FORMAT_PREFIX "workspaced backup "
#define WS_BACKUP_FORMAT_TEXT WS_BACKUP_FORMAT_PREFIX G_STRINGIFY(WS_BACKUP_FORMAT) "\n"

/* Fails unless @folder has a format file that this program can follow. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_check_format(const char *folder, GError **error);

/* Keeps other backups and restores out of @folder until the result, which may be -1, is closed. */
int ws_backup_lock(const char *folder, GError **error);
