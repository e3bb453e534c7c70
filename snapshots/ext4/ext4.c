#include "snapshots/ext4/ext4.h"

void
ws_xattr_handle_free(WsXattrHandle *handle)
{
    ext2fs_xattrs_close(&handle);
}

const char *
ws_ext4_message(errcode_t code)
{
    static gsize registered;
    if (g_once_init_enter(&registered)) {
        add_error_table(&et_ext2_error_table);
        g_once_init_leave(&registered, TRUE);
    }
    return error_message(code);
}

static gboolean
is_device(guint32 mode)
{
    return S_ISCHR(mode) || S_ISBLK(mode);
}

void
ws_ext4_inode_from_entry(struct ext2_inode_large *out_inode, const WsEntry *entry)
{
    /* Seconds are a signed 32-bit number and a count of 2^32-second epochs. */
    guint32 seconds = (guint32)entry->mtime_s;
    guint32 epochs = (guint32)((entry->mtime_s - (gint32)seconds) >> 32);
    guint32 extra = entry->mtime_ns << EXT4_EPOCH_BITS | epochs;

    *out_inode = (struct ext2_inode_large){
        .i_mode = entry->mode,
        .i_uid = entry->uid & 0xffff,
        .i_gid = entry->gid & 0xffff,
        .i_size = (guint32)entry->size,
        .i_size_high = entry->size >> 32,
        .i_flags = entry->flags,
        .i_links_count = 1,
        .i_extra_isize = sizeof *out_inode - EXT2_GOOD_OLD_INODE_SIZE,
    };
    ext2fs_set_i_uid_high(*out_inode, entry->uid >> 16);
    ext2fs_set_i_gid_high(*out_inode, entry->gid >> 16);
    out_inode->i_mtime = out_inode->i_atime = out_inode->i_ctime = out_inode->i_crtime = seconds;
    out_inode->i_mtime_extra = out_inode->i_atime_extra = extra;
    out_inode->i_ctime_extra = out_inode->i_crtime_extra = extra;

    if (!is_device(entry->mode))
        return;
    guint32 major = entry->device_major;
    guint32 minor = entry->device_minor;
    if (major <= 0xff && minor <= 0xff)
        out_inode->i_block[0] = major << 8 | minor;
    else
        out_inode->i_block[1] = (minor & ~0xffU) << 12 | major << 8 | (minor & 0xff);
}

WsEntry *
ws_ext4_entry_from_inode(const char *name, const struct ext2_inode_large *inode)
{
    WsEntry *entry = ws_entry_new(name, inode->i_mode);
    entry->uid = inode->i_uid | (guint32)inode->osd2.linux2.l_i_uid_high << 16;
    entry->gid = inode->i_gid | (guint32)inode->osd2.linux2.l_i_gid_high << 16;
    entry->flags = inode->i_flags & WS_INODE_FLAGS;
    entry->size = S_ISREG(entry->mode) ? EXT2_I_SIZE(inode) : 0;

    gboolean has_extra = (gsize)EXT2_GOOD_OLD_INODE_SIZE + inode->i_extra_isize >=
                         offsetof(struct ext2_inode_large, i_atime_extra);
    guint32 extra = has_extra ? inode->i_mtime_extra : 0;
    entry->mtime_s = (gint32)inode->i_mtime + ((gint64)(extra & EXT4_EPOCH_MASK) << 32);
    entry->mtime_ns = extra >> EXT4_EPOCH_BITS;

    if (is_device(entry->mode)) {
        guint32 number = inode->i_block[0] != 0 ? inode->i_block[0] & 0xffff : inode->i_block[1];
        entry->device_major = number >> 8 & 0xfff;
        entry->device_minor = (number >> 12 & ~0xffU) | (number & 0xff);
    }
    return entry;
}
