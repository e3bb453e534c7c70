/* What the daemon and the agent say about a workspace's live files, in a session of the kind
 * WS_SESSION_READ_FILES or WS_SESSION_CHANGE_FILES. Its argv is the request:
 *
 *   stat PATH                  INFO
 *   list PATH DEPTH            an INFO for each entry, then END
 *   read PATH OFFSET LENGTH    INFO, any DATA, then END
 *   watch PATH [recursive]     INFO, then EVENTs
 *   write PATH [MODE]          END; it then takes any DATA and END on stdin, and gives INFO
 *   mkdir PATH                 INFO
 *   move PATH TO               INFO
 *   remove PATH [recursive]    END
 *
 * Each of these parts is a byte for its kind, its size as a little-endian u32, and its payload.
 * FAILURE may come in the place of any. */
#pragma once
#include <glib.h>

#define WS_FILE_MAX_PAYLOAD (64 * 1024)
#define WS_FILE_HEAD_SIZE 5

typedef enum {
    WS_FILE_REGULAR,
    WS_FILE_FOLDER,
    WS_FILE_LINK,
    WS_FILE_OTHER
} WsFileType;

/* @mode is that of a struct stat. */
WsFileType ws_file_type_of(guint32 mode);

typedef struct {
    char *path; /* absolute; in bytes */
    WsFileType type;
    WsFileType target_type; /* of what a link leads to: WS_FILE_OTHER if nothing. Else as @type */
    char *target;           /* of a link, or NULL */
    guint32 format;         /* S_IFMT, which tells the other types apart */
    guint32 mode;           /* 07777 */
    guint32 uid;
    guint32 gid;
    char *owner; /* these two are names, or else the numbers */
    char *group;
    guint64 size;
    gint64 modified_us;
} WsFileInfo;

void ws_file_info_free(WsFileInfo *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFileInfo, ws_file_info_free)

typedef enum {
    WS_FILE_CREATED, /* or moved in */
    WS_FILE_WRITTEN,
    WS_FILE_REMOVED,
    WS_FILE_MOVED_AWAY,
    WS_FILE_ATTRIBUTES
} WsFileChange;

typedef struct {
    WsFileChange change;
    char *path;       /* relative to the folder that is watched */
    WsFileInfo *info; /* NULL if it is gone */
} WsFileEvent;

void ws_file_event_free(WsFileEvent *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsFileEvent, ws_file_event_free)

typedef enum {
    WS_FILE_PART_NONE,
    WS_FILE_PART_INFO,
    WS_FILE_PART_EVENT,
    WS_FILE_PART_DATA, /* is never empty */
    WS_FILE_PART_END,
    WS_FILE_PART_FAILURE,
} WsFilePartKind;

/* Each appends to @out. Data is split into as many parts as it needs. */
void ws_file_put_info(GByteArray *out, const WsFileInfo *info);
void ws_file_put_event(GByteArray *out, const WsFileEvent *event);
void ws_file_put_data(GByteArray *out, const void *bytes, gsize size);
void ws_file_put_end(GByteArray *out);
void ws_file_put_failure(GByteArray *out, const GError *failure);

/* Only the field for its kind is set. */
typedef struct {
    WsFilePartKind kind;
    gsize size; /* on the wire */
    WsFileInfo *info;
    WsFileEvent *event;
    GBytes *data;
} WsFilePart;

void ws_file_part_clear(WsFilePart *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsFilePart, ws_file_part_clear)

/* Reads only the kind and the size of a part, for a reader that takes the payload itself. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_head_parse(const guint8 head[WS_FILE_HEAD_SIZE], WsFilePart *out_part,
                            GError **error);

/* Reads the part at the start of @bytes, which may be anything. Its kind is NONE while it is
 * incomplete. A FAILURE becomes @error, and what breaks the format is WS_ERROR_CORRUPT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_part_parse(const guint8 *bytes, gsize size, WsFilePart *out_part, GError **error);
