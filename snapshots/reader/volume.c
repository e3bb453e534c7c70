#include "snapshots/reader/volume.h"

#include "common/error.h"
#include "snapshots/reader/protocol.h"

/* What a disk is built with, and what growing it may add. */
#define KNOWN_COMPAT                                                                               \
    (EXT3_FEATURE_COMPAT_HAS_JOURNAL | EXT2_FEATURE_COMPAT_EXT_ATTR |                              \
     EXT2_FEATURE_COMPAT_DIR_INDEX | EXT2_FEATURE_COMPAT_RESIZE_INODE)
#define KNOWN_INCOMPAT                                                                             \
    (EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_RECOVER |                              \
     EXT3_FEATURE_INCOMPAT_EXTENTS | EXT4_FEATURE_INCOMPAT_64BIT | EXT4_FEATURE_INCOMPAT_FLEX_BG | \
     EXT2_FEATURE_INCOMPAT_META_BG | EXT4_FEATURE_INCOMPAT_CSUM_SEED)
#define KNOWN_RO_COMPAT                                                                            \
    (EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |                     \
     EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |                         \
     EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE | EXT4_FEATURE_RO_COMPAT_METADATA_CSUM)

static struct struct_io_manager chain_io_manager;

/* libext2fs passes only a name to an I/O manager, so the volume being opened waits here. */
static WsVolume *opening;

static errcode_t
open_channel(const char *name, int flags, io_channel *out_channel)
{
    *out_channel = g_new(struct struct_io_channel, 1);
    **out_channel = (struct struct_io_channel){
        .magic = EXT2_ET_MAGIC_IO_CHANNEL,
        .manager = &chain_io_manager,
        .block_size = SUPERBLOCK_SIZE,
        .refcount = 1,
        .private_data = opening,
    };
    return 0;
}

static errcode_t
close_channel(io_channel channel)
{
    if (--channel->refcount == 0)
        g_free(channel);
    return 0;
}

static errcode_t
set_block_size(io_channel channel, int size)
{
    channel->block_size = size;
    return 0;
}

/* A negative @count is in bytes. */
static errcode_t
read_blocks64(io_channel channel, unsigned long long block, int count, void *data)
{
    WsVolume *self = channel->private_data;
    gsize size = count < 0 ? (gsize)-count : (gsize)count * channel->block_size;
    g_clear_error(&self->read_error);
    if (block > ws_chain_size(self->chain) / channel->block_size)
        return EXT2_ET_BAD_BLOCK_NUM;
    return ws_volume_check_use(self, block, size / WS_BLOCK_SIZE, &self->read_error) &&
                   ws_chain_read(self->chain, block * channel->block_size, data, size,
                                 &self->read_error)
               ? 0
               : EXT2_ET_SHORT_READ;
}

static errcode_t
read_blocks(io_channel channel, unsigned long block, int count, void *data)
{
    return read_blocks64(channel, block, count, data);
}

static errcode_t
refuse_write(io_channel channel, unsigned long block, int count, const void *data)
{
    return EXT2_ET_RO_FILSYS;
}

static struct struct_io_manager chain_io_manager = {
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "chain",
    .open = open_channel,
    .close = close_channel,
    .set_blksize = set_block_size,
    .read_blk = read_blocks,
    .read_blk64 = read_blocks64,
    .write_blk = refuse_write,
};

/* Before libext2fs sees it, so that none of its code for other features is ever reached. */
static gboolean
check_superblock(WsChain *chain, GError **error)
{
    struct ext2_super_block super;
    if (!ws_chain_read(chain, SUPERBLOCK_OFFSET, &super, sizeof super, error))
        return FALSE;
    if (super.s_magic != EXT2_SUPER_MAGIC)
        return ws_fail(error, WS_ERROR_CORRUPT, "it holds no ext4 filesystem");

    guint32 compat = super.s_feature_compat & ~KNOWN_COMPAT;
    guint32 incompat = super.s_feature_incompat & ~KNOWN_INCOMPAT;
    guint32 ro_compat = super.s_feature_ro_compat & ~KNOWN_RO_COMPAT;
    if ((compat | incompat | ro_compat) != 0)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "it has unknown ext4 features (compat %#x, incompat %#x, ro_compat %#x)",
                       compat, incompat, ro_compat);
    if (super.s_log_block_size != 2 || super.s_rev_level != EXT2_DYNAMIC_REV ||
        super.s_inode_size != WS_EXT4_INODE_SIZE)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "its blocks or inodes have an unknown size");
    if (ext2fs_blocks_count(&super) > ws_chain_size(chain) / WS_BLOCK_SIZE)
        return ws_fail(error, WS_ERROR_CORRUPT, "its filesystem is larger than the disk");

    /* The kernel sets this while it is mounted, and clears it on freezing and on unmounting. */
    if (ext2fs_has_feature_journal_needs_recovery(&super))
        return ws_fail(error, WS_ERROR_UNCLEAN, "its journal must be replayed first");
    return TRUE;
}

WsVolume *
ws_volume_open(guint depth, GError **error)
{
    g_autoptr(WsVolume) self = g_new0(WsVolume, 1);
    self->chain = ws_chain_open(WS_READER_FIRST_LAYER_FD, depth, error);
    if (self->chain == NULL || !check_superblock(self->chain, error))
        return NULL;

    opening = self;
    errcode_t code = ext2fs_open("chain", EXT2_FLAG_64BITS, 0, 0, &chain_io_manager, &self->fs);
    return ws_volume_check(self, code, error) ? g_steal_pointer(&self) : NULL;
}

void
ws_volume_free(WsVolume *self)
{
    g_clear_pointer(&self->fs, ext2fs_free);
    g_clear_pointer(&self->chain, ws_chain_free);
    g_clear_error(&self->read_error);
    g_free(self);
}

gboolean
ws_volume_check_use(WsVolume *self, guint64 block, guint64 count, GError **error)
{
    blk64_t found = 0;
    return !self->checks_use || count == 0 ||
           ext2fs_find_first_zero_block_bitmap2(self->fs->block_map, block, block + count - 1,
                                                &found) == ENOENT ||
           ws_fail(error, WS_ERROR_CORRUPT, "it uses a block that is marked as free");
}

gboolean
ws_volume_check(WsVolume *self, errcode_t code, GError **error)
{
    if (code == 0)
        return TRUE;
    if (self->read_error == NULL)
        return ws_fail(error, WS_ERROR_CORRUPT, "%s", ws_ext4_message(code));
    g_propagate_error(error, g_steal_pointer(&self->read_error));
    return FALSE;
}
