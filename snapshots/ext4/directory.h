/* The blocks of a directory, laid out in one pass. libext2fs's own ext2fs_link() searches the whole
 * directory for each name, and never starts the hash index that a large one needs in the guest. */
#pragma once
#include "snapshots/ext4/node.h"

typedef struct WsDirectory WsDirectory;

WsDirectory *ws_directory_new(WsNewDisk *disk, const WsEntry *entry, ext2_ino_t number,
                              ext2_ino_t parent);
void ws_directory_free(WsDirectory *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsDirectory, ws_directory_free)

ext2_ino_t ws_directory_number(const WsDirectory *self);
void ws_directory_add(WsDirectory *self, const WsEntry *entry, ext2_ino_t number);

/* Writes its blocks and its inode. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_directory_finish(WsDirectory *self, GError **error);
