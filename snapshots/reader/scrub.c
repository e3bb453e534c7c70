#include "snapshots/reader/scrub.h"

#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "snapshots/reader/inode.h"
#include "snapshots/reader/output.h"

#define BLOCKS_PER_SIGN 8192

/* The journal's first block says that the rest of it is spent. */
static gboolean
leave_out_unread(WsVolume *volume, ext2_ino_t number, GError **error)
{
    g_autoptr(WsInode) inode = ws_inode_load(volume, &(WsDirent){"", number}, error);
    gboolean is_journal = number == volume->fs->super->s_journal_inum;
    for (guint i = 0; inode != NULL && i < inode->extents->len; i++) {
        WsExtent extent = g_array_index(inode->extents, WsExtent, i);
        guint kept = is_journal && extent.logical == 0;
        if ((is_journal || extent.unwritten) && extent.length > kept)
            ext2fs_unmark_block_bitmap_range2(volume->fs->block_map, extent.physical + kept,
                                              extent.length - kept);
    }
    return inode != NULL;
}

static gboolean
choose_blocks(WsVolume *volume, GError **error)
{
    ext2_filsys fs = volume->fs;
    if (!ws_volume_check(volume, ext2fs_read_bitmaps(fs), error) ||
        (fs->super->s_journal_inum != 0 &&
         !leave_out_unread(volume, fs->super->s_journal_inum, error)))
        return FALSE;
    ext2_ino_t last = fs->super->s_inodes_count;
    for (ext2_ino_t number = EXT2_FIRST_INO(fs->super);
         number <= last &&
         ext2fs_find_first_set_inode_bitmap2(fs->inode_map, number, last, &number) == 0;
         number++) {
        /* One that does not load, such as a file that is open but has no name, is kept whole. */
        leave_out_unread(volume, number, NULL);
    }
    return TRUE;
}

static gboolean
copy_block(WsVolume *volume, blk64_t number, int fd, GError **error)
{
    guint8 block[WS_BLOCK_SIZE];
    if (!ws_chain_read(volume->chain, number * WS_BLOCK_SIZE, block, sizeof block, error))
        return FALSE;
    return ws_is_zeros(block, sizeof block) ||
           (lseek(fd, (off_t)(number * WS_BLOCK_SIZE), SEEK_SET) >= 0 &&
            ws_fd_write_all(fd, block, sizeof block)) ||
           ws_fail_errno(error, "cannot write the new disk");
}

gboolean
ws_scrub(WsVolume *volume, int fd, GError **error)
{
    if (!choose_blocks(volume, error))
        return FALSE;
    if (ftruncate(fd, (off_t)ws_chain_size(volume->chain)) < 0)
        return ws_fail_errno(error, "cannot size the new disk");
    blk64_t last = ext2fs_blocks_count(volume->fs->super) - 1;
    guint64 copied = 0;
    for (blk64_t number = 0;
         number <= last &&
         ext2fs_find_first_set_block_bitmap2(volume->fs->block_map, number, last, &number) == 0;
         number++) {
        if (!copy_block(volume, number, fd, error))
            return FALSE;
        if (++copied % BLOCKS_PER_SIGN == 0)
            ws_output_sign_of_life();
    }
    return TRUE;
}
