/* What building a disk and reading one share. */
#pragma once
#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "snapshots/entry.h"

#define WS_EXT4_INODE_SIZE 256
#define WS_EXT4_LOST_AND_FOUND "lost+found"
#define WS_EXT4_LOST_AND_FOUND_MODE (S_IFDIR | 0700)

/* Directory blocks and device numbers are handled in the processor's byte order. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef struct ext2_extent_handle WsExtentHandle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsExtentHandle, ext2fs_extent_free)

typedef struct ext2_xattr_handle WsXattrHandle;
void ws_xattr_handle_free(WsXattrHandle *handle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsXattrHandle, ws_xattr_handle_free)

const char *ws_ext4_message(errcode_t code);

/* Convert the fixed fields: mode, owner, flags, time, device number and a regular file's size. */
void ws_ext4_inode_from_entry(struct ext2_inode_large *out_inode, const WsEntry *entry);
WsEntry *ws_ext4_entry_from_inode(const char *name, const struct ext2_inode_large *inode);
