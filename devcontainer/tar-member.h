/* A tar file as from ws_tar_pack(), seen as a tree. Its @fd is a regular file, whose offset is
 * never used or moved. It is not trusted: what ws_tar_pack() could not write is WS_ERROR_CORRUPT.
 */
#pragma once
#include <glib.h>

typedef struct WsMember WsMember;
struct WsMember {
    guint32 mode;      /* with S_IFMT */
    char *link_target; /* of a symbolic link */
    GTree *children;   /* of a folder: WsMembers by name */
    gint64 offset;     /* of its header, which hard links share; -1 for a folder that has none */
};

/* The top folder, which is empty if @fd is -1. */
WsMember *ws_member_read_all(int fd, GError **error);
void ws_member_free(WsMember *member);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMember, ws_member_free)

/* What is at @path below @folder, or NULL. No link is followed. */
WsMember *ws_member_find(WsMember *folder, const char *path);

/* Calls @visit for all that is below @folder, by name and parents first, until it fails. */
typedef gboolean (*WsMemberFunc)(const WsMember *member, const char *path, gpointer data,
                                 GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_member_walk(const WsMember *folder, WsMemberFunc visit, gpointer data, GError **error);

/* The first @limit bytes of a regular @file; and the SHA-256, in hex, of its content. */
GBytes *ws_member_read(int fd, const WsMember *file, gsize limit, GError **error);
char *ws_member_hash(int fd, const WsMember *file, GError **error);

/* Writes @folder to @out_fd as a tar file of its own. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_member_pack(int fd, const WsMember *folder, int out_fd, GError **error);
