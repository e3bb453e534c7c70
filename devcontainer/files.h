/* The files of a source, in a folder or in a tar file. A path is relative to the source's top.
 * Links are followed, and one that is absolute or leads out of the source is WS_ERROR_DENIED.
 * Nothing at a path is WS_ERROR_NOT_FOUND. For one thread at a time. */
#pragma once
#include <glib.h>

typedef struct WsFiles WsFiles;

WsFiles *ws_files_of_folder(const char *folder, GError **error);

/* @fd is a regular file as from ws_tar_pack(), and is borrowed; its offset is never used or moved.
 * It is not read before it is needed. With -1 there are no files. */
WsFiles *ws_files_of_tar(int fd);

void ws_files_free(WsFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFiles, ws_files_free)

/* What cannot be looked at is taken to exist, so that reading it says why. */
gboolean ws_files_has(WsFiles *files, const char *path);

/* A file of up to 1 MiB; and the same as ws_decode_text_file() gives it. */
GBytes *ws_files_read(WsFiles *files, const char *path, GError **error);
char *ws_files_read_text(WsFiles *files, const char *path, GError **error);

/* The rest is only for a tar file. */

/* The symbolic links below @folder, relative to it. */
GStrv ws_files_list_links(WsFiles *files, const char *folder, GError **error);

/* Whether the entry at @path, which is relative to the folder in question, counts. What is in a
 * folder is asked about even if the folder does not count. */
typedef gboolean (*WsFileFilter)(const char *path, gconstpointer data);

/* The SHA-256, in hex, of the names, modes, link targets and contents below @folder, but not of
 * their times or owners. @filter may be NULL. */
char *ws_files_digest(WsFiles *files, const char *folder, WsFileFilter filter, gconstpointer data,
                      GError **error);

/* Writes @folder to @fd as ws_tar_pack() would. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_files_pack(WsFiles *files, const char *folder, int fd, GError **error);
