/* One inode of a disk that is being built. */
#pragma once
#include "snapshots/ext4/ext4.h"

/* Inodes and blocks are handed out in order, so the disk is written from its start to its end. */
typedef struct {
    ext2_filsys fs;
    ext2_ino_t last_inode;
    blk64_t next_block;
} WsNewDisk;

typedef struct {
    WsNewDisk *disk;
    ext2_ino_t number;
    struct ext2_inode_large inode;
    WsExtentHandle *extents;
    struct ext2fs_extent growing; /* the last extent, not yet in the tree */
} WsNode;

/* Turns libext2fs's result into an error. Running out of room is WS_ERROR_INVALID. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_new_disk_check(errcode_t code, GError **error);

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_new_disk_allocate_inode(WsNewDisk *disk, guint32 mode, ext2_ino_t *out_number,
                                    GError **error);

WsNode *ws_node_new(WsNewDisk *disk, ext2_ino_t number, const WsEntry *entry);
void ws_node_free(WsNode *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsNode, ws_node_free)

/* Writes @count whole blocks from the node's block @first on, after all that it has. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_node_append(WsNode *self, guint64 first, const guint8 *data, gsize count,
                        GError **error);

/* Writes the inode, with the xattrs of @entry. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_node_finish(WsNode *self, const WsEntry *entry, GError **error);
