#include "snapshots/reader/scrub.h"

#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "snapshots/reader/inode.h"
#include "snapshots/reader/output.h"
#include "snapshots/reader/scan.h"

#define BLOCKS_PER_SIGN 8192

/* A wrong bitmap would lose what a capture can still read. */
static gboolean
check_soundness(WsVolume *volume, GError **error)
{
    if (!ws_volume_check(volume, ext2fs_check_desc(volume->fs), error) ||
        !ws_volume_check(volume, ext2fs_read_bitmaps(volume->fs), error))
        return FALSE;
    volume->checks_use = TRUE;
    gboolean is_sound = ws_scan_check(volume, error);
    volume->checks_use = FALSE;
    return is_sound;
}

/* The journal's first block says that the rest of it is spent. */
static int
leave_out_if_spent(ext2_filsys fs, blk64_t *block, e2_blkcnt_t index, blk64_t parent, int offset,
                   void *unused)
{
    if (index > 0)
        ext2fs_unmark_block_bitmap2(fs->block_map, *block);
    return 0;
}

static gboolean
leave_out_journal(WsVolume *volume, GError **error)
{
    ext2_ino_t journal = volume->fs->super->s_journal_inum;
    return journal != EXT2_JOURNAL_INO ||
           ws_volume_check(volume,
                           ext2fs_block_iterate3(volume->fs, journal,
                                                 BLOCK_FLAG_READ_ONLY | BLOCK_FLAG_DATA_ONLY, NULL,
                                                 leave_out_if_spent, NULL),
                           error);
}

/* An inode that does not load, such as a file that is open but has no name, is kept whole. */
static void
leave_out_preallocated(WsVolume *volume, ext2_ino_t number)
{
    g_autoptr(WsInode) inode = ws_inode_load(volume, &(WsDirent){"", number}, NULL);
    for (guint i = 0; inode != NULL && i < inode->extents->len; i++) {
        WsExtent extent = g_array_index(inode->extents, WsExtent, i);
        if (extent.unwritten)
            ext2fs_unmark_block_bitmap_range2(volume->fs->block_map, extent.physical,
                                              extent.length);
    }
}

/* @size is at most a block. */
static gboolean
copy(WsVolume *volume, guint64 offset, gsize size, int fd, GError **error)
{
    guint8 bytes[WS_BLOCK_SIZE];
    if (!ws_chain_read(volume->chain, offset, bytes, size, error))
        return FALSE;
    return ws_is_zeros(bytes, size) ||
           (lseek(fd, (off_t)offset, SEEK_SET) >= 0 && ws_fd_write_all(fd, bytes, size)) ||
           ws_fail_errno(error, "cannot write the new disk");
}

/* One by one, because a free inode still has the xattrs of its last file. */
static gboolean
copy_inodes(WsVolume *volume, int fd, GError **error)
{
    ext2_filsys fs = volume->fs;
    for (dgrp_t group = 0; group < fs->group_desc_count; group++)
        ext2fs_unmark_block_bitmap_range2(fs->block_map, ext2fs_inode_table_loc(fs, group),
                                          fs->inode_blocks_per_group);
    ext2_ino_t per_group = fs->super->s_inodes_per_group;
    for (guint64 index = 0; index < fs->super->s_inodes_count; index++) {
        if (!ext2fs_test_inode_bitmap2(fs->inode_map, index + 1))
            continue;
        leave_out_preallocated(volume, index + 1);
        guint64 table = ext2fs_inode_table_loc(fs, index / per_group) * WS_BLOCK_SIZE;
        if (!copy(volume, table + index % per_group * WS_EXT4_INODE_SIZE, WS_EXT4_INODE_SIZE, fd,
                  error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
copy_blocks(WsVolume *volume, int fd, GError **error)
{
    blk64_t last = ext2fs_blocks_count(volume->fs->super) - 1;
    guint64 copied = 0;
    for (blk64_t number = 0;
         number <= last &&
         ext2fs_find_first_set_block_bitmap2(volume->fs->block_map, number, last, &number) == 0;
         number++) {
        if (!copy(volume, number * WS_BLOCK_SIZE, WS_BLOCK_SIZE, fd, error))
            return FALSE;
        if (++copied % BLOCKS_PER_SIGN == 0)
            ws_output_sign_of_life();
    }
    return TRUE;
}

gboolean
ws_scrub(WsVolume *volume, int fd, GError **error)
{
    if (ftruncate(fd, (off_t)ws_chain_size(volume->chain)) < 0)
        return ws_fail_errno(error, "cannot size the new disk");
    return check_soundness(volume, error) && leave_out_journal(volume, error) &&
           copy_inodes(volume, fd, error) && copy_blocks(volume, fd, error);
}
