/* The files of a workspace as they are now, reached through its agent. Each call wakes the
 * workspace as a session does, and has the rights of a user in it. A relative path starts in the
 * workspace folder, and "~" or "~/" in that user's home. All that comes back is the guest's word.
 *
 * Failures: WS_ERROR_NOT_FOUND for a missing path, _DENIED for a lack of permission, _CONFLICT for
 * one that exists or is not empty, _EXHAUSTED for a full disk, _INVALID for a path of the wrong
 * kind or an unknown user, _UNAVAILABLE if the VM ends meanwhile. */
#pragma once
#include "common/file-wire.h"
#include "workspaced/core/core.h"

typedef struct {
    const WsTask *task; /* these three need only last for the call that takes the site */
    const char *name;   /* of the workspace */
    const char *user;   /* NULL for the remote user */
} WsFileSite;

WsFileInfo *ws_live_stat(const WsFileSite *site, const char *path, GError **error);

/* WsFileInfos, sorted by path, down to @depth (from 1). Links below @path are not followed.
 * Too many are WS_ERROR_TOO_LARGE. */
GPtrArray *ws_live_list(const WsFileSite *site, const char *path, guint depth, GError **error);

/* Both make the missing parents. A folder that exists is WS_ERROR_CONFLICT. */
WsFileInfo *ws_live_make_folder(const WsFileSite *site, const char *path, GError **error);
WsFileInfo *ws_live_move(const WsFileSite *site, const char *from, const char *to, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_live_remove(const WsFileSite *site, const char *path, gboolean is_recursive,
                        GError **error);

/* The handles below use the task's cancellable, and keep the workspace awake until freed. After a
 * failure they can only be freed. */

typedef struct WsFileReader WsFileReader;
/* @length is G_MAXUINT64 for all the rest. */
WsFileReader *ws_file_reader_open(const WsFileSite *site, const char *path, guint64 offset,
                                  guint64 length, GError **error);
/* The next piece; an empty one at the end. */
GBytes *ws_file_reader_next(WsFileReader *reader, GError **error);
void ws_file_reader_free(WsFileReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFileReader, ws_file_reader_free)

/* Makes the missing parents. Unless it is finished, the file stays as it was. @mode is -1 to keep
 * that of the file, or for the default. */
typedef struct WsFileWriter WsFileWriter;
WsFileWriter *ws_file_writer_open(const WsFileSite *site, const char *path, int mode,
                                  GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_writer_write(WsFileWriter *writer, const void *bytes, gsize size, GError **error);
WsFileInfo *ws_file_writer_finish(WsFileWriter *writer, GError **error);
void ws_file_writer_free(WsFileWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFileWriter, ws_file_writer_free)

/* Returns once the watch stands. One thread after another may use it. */
typedef struct WsFileWatch WsFileWatch;
WsFileWatch *ws_file_watch_open(const WsFileSite *site, const char *path, gboolean is_recursive,
                                GError **error);
const WsFileInfo *ws_file_watch_info(const WsFileWatch *watch);
/* WS_ERROR_TIMED_OUT at the monotonic @deadline_us, after which it can be called again. If events
 * were lost, it fails with WS_ERROR_EXHAUSTED, and if the folder goes, with _NOT_FOUND. */
WsFileEvent *ws_file_watch_next(WsFileWatch *watch, gint64 deadline_us, GError **error);
void ws_file_watch_free(WsFileWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFileWatch, ws_file_watch_free)
