/* What the daemon has the agent do to one path of the disk, to bring files back. A session of the
 * kind WS_SESSION_APPLY reads these from stdin, each followed by the bytes of its data ranges. */
#pragma once
#include <glib.h>

typedef struct {
    guint64 offset;
    guint64 length;
} WsDataRange;

/* Strings are raw bytes, and never NULL. */
typedef struct {
    const char *path; /* absolute on the disk */
    guint32 mode;     /* with S_IFMT; 0 removes the path */
    guint32 uid;
    guint32 gid;
    guint32 flags;
    guint64 size;
    gint64 mtime_s;
    guint32 mtime_ns;
    guint64 device;
    const char *link_target; /* of a symbolic link */
    const char *first_name;  /* if not empty, the path becomes a hard link to this one */
    GVariant *xattrs;        /* a(ayay) */
    GVariant *ranges;        /* a(tt), which is an array of WsDataRange */
    GVariant *whole;         /* of one that was read: all else borrows from it */
} WsFileOrder;

/* Takes the two variants if they are floating. On failure errno says why. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_order_write(int fd, const WsFileOrder *order);

/* At the end of the input, @out_order->path is NULL. Clear @out_order even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_order_read(int fd, WsFileOrder *out_order, GError **error);
void ws_file_order_clear(WsFileOrder *order);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsFileOrder, ws_file_order_clear)
