/* The folder that `backup` writes. The backup that it has stays whole until the next one is, even
 * if the power fails: pieces are only added, then the manifest is replaced, then pieces go. */
#pragma once
#include <gio/gio.h>

typedef struct WsBackupFolder WsBackupFolder;

/* Makes it if need be, and makes it private. One that holds anything but a backup is refused. */
WsBackupFolder *ws_backup_folder_open(const char *path, GError **error);

/* The pieces that have come whole are kept for the next attempt. */
void ws_backup_folder_free(WsBackupFolder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsBackupFolder, ws_backup_folder_free)

/* A file with the line "NAME SIZE" for each piece, at its start; or -1. */
int ws_backup_folder_list(const WsBackupFolder *self, GError **error);

/* Fails if it has the backup of a daemon with another @origin. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_folder_claim(WsBackupFolder *self, const char *origin, GError **error);

/* A @name is the daemon's, and is checked. The piece is the next @size bytes of @source. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_folder_put(WsBackupFolder *self, const char *name, GInputStream *source,
                              guint64 size, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_folder_drop_later(WsBackupFolder *self, const char *name, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_backup_folder_finish(WsBackupFolder *self, const char *manifest, GError **error);

/* For a stream that ends too soon. Always FALSE. */
gboolean ws_backup_fail_cut_short(GError **error);
