#include "snapshots/ext4/builder.h"

#include "common/process.h"
#include "common/protocol.h"
#include "snapshots/ext4/directory.h"
#include "snapshots/failure.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"

/* A new sparse file reads as zeros, so there is nothing to initialise, here or in the guest. */
#define OPTIONS "assume_storage_prezeroed=1,nodiscard,root_owner=0:0"

#define BYTES_PER_INODE "16384"
#define BUFFER_SIZE (1024 * 1024)

struct WsDiskBuilder {
    WsSink sink;
    WsNewDisk disk;
    GCancellable *cancellable;
    GPtrArray *open;         /* of WsDirectory, outermost first */
    GHashTable *link_groups; /* id to inode number */
    gboolean has_lost_and_found;
    guint8 buffer[BUFFER_SIZE];
};

static gboolean
format(const char *path, GCancellable *cancellable, GError **error)
{
    g_autofree char *mke2fs = ws_program_find("mke2fs", error);
    if (mke2fs == NULL)
        return FALSE;
    /* clang-format off */
    const char *argv[] = {
        "env", "-i", "MKE2FS_CONFIG=/dev/null", mke2fs, "-q", "-F",
        "-b", G_STRINGIFY(WS_BLOCK_SIZE), "-I", G_STRINGIFY(WS_EXT4_INODE_SIZE),
        "-i", BYTES_PER_INODE, "-m", "0", "-e", "remount-ro", "-O", (WS_DISK_FEATURES), "-E", OPTIONS,
        path, NULL,
    };
    /* clang-format on */
    return ws_process_run(argv, NULL, cancellable, error) || ws_adopt(error, WS_ERROR_FAILED);
}

/* Takes back the two folders that mke2fs made, so that they are built like any other. */
static errcode_t
clear_folders(ext2_filsys fs)
{
    ext2_ino_t lost_and_found = EXT2_FIRST_INO(fs->super);
    errcode_t code = ext2fs_punch(fs, EXT2_ROOT_INO, NULL, NULL, 0, ~0ULL);
    if (code == 0)
        code = ext2fs_punch(fs, lost_and_found, NULL, NULL, 0, ~0ULL);
    ext2fs_inode_alloc_stats2(fs, lost_and_found, -1, TRUE);
    return code;
}

/* Reads @range from @content, and writes it to @node unless that is NULL. */
static gboolean
pass_range(WsDiskBuilder *self, GInputStream *content, WsRange range, WsNode *node, GError **error)
{
    for (guint64 done = 0; done < range.length; done += BUFFER_SIZE) {
        gsize size = MIN(range.length - done, BUFFER_SIZE);
        gsize padding = -size % WS_BLOCK_SIZE;
        if (!ws_check_cancelled(self->cancellable, error) ||
            !ws_input_read(content, self->buffer, size, error))
            return FALSE;
        memset(self->buffer + size, 0, padding);
        if (node != NULL && !ws_node_append(node, (range.offset + done) / WS_BLOCK_SIZE,
                                            self->buffer, (size + padding) / WS_BLOCK_SIZE, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
write_content(WsDiskBuilder *self, WsNode *node, const WsEntry *file, GInputStream *content,
              GError **error)
{
    guint stored_holes = ws_content_is_packed(file) ? 0 : ws_entry_count_holes(file);
    for (guint i = 0; i <= ws_entry_count_holes(file); i++) {
        if (!pass_range(self, content, ws_content_data_range(file, i), node, error))
            return FALSE;
        if (i < stored_holes &&
            !pass_range(self, content, g_array_index(file->holes, WsRange, i), NULL, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
write_link_target(WsNode *node, const char *target, GError **error)
{
    node->inode.i_size = strlen(target);
    if (node->inode.i_size < sizeof node->inode.i_block) {
        memcpy(node->inode.i_block, target, node->inode.i_size);
        return TRUE;
    }
    guint8 block[WS_BLOCK_SIZE] = {0};
    memcpy(block, target, node->inode.i_size);
    return ws_node_append(node, 0, block, 1, error);
}

static gboolean
write_leaf(WsDiskBuilder *self, ext2_ino_t number, const WsEntry *entry, GInputStream *content,
           GError **error)
{
    g_autoptr(WsNode) node = ws_node_new(&self->disk, number, entry);
    if (S_ISREG(entry->mode) && !write_content(self, node, entry, content, error))
        return FALSE;
    if (S_ISLNK(entry->mode) && !write_link_target(node, entry->link_target, error))
        return FALSE;
    if (entry->link_group != NULL)
        g_hash_table_insert(self->link_groups, g_strdup(entry->link_group),
                            GUINT_TO_POINTER(number));
    return ws_node_finish(node, entry, error);
}

static gboolean
count_hard_link(ext2_filsys fs, ext2_ino_t number, GError **error)
{
    struct ext2_inode inode;
    if (!ws_new_disk_check(ext2fs_read_inode(fs, number, &inode), error))
        return FALSE;
    inode.i_links_count++;
    return ws_new_disk_check(ext2fs_write_inode(fs, number, &inode), error);
}

static gboolean
add(WsSink *sink, const WsEntry *entry, GInputStream *content, GError **error)
{
    WsDiskBuilder *self = (WsDiskBuilder *)sink;
    if (self->open->len == 0) {
        g_ptr_array_add(self->open,
                        ws_directory_new(&self->disk, entry, EXT2_ROOT_INO, EXT2_ROOT_INO));
        return TRUE;
    }
    if (self->open->len == 1 && g_str_equal(entry->name, WS_EXT4_LOST_AND_FOUND))
        self->has_lost_and_found = TRUE;

    WsDirectory *parent = self->open->pdata[self->open->len - 1];
    ext2_ino_t number = 0;
    if (entry->link_group != NULL)
        number = GPOINTER_TO_UINT(g_hash_table_lookup(self->link_groups, entry->link_group));
    if (number != 0) {
        ws_directory_add(parent, entry, number);
        return count_hard_link(self->disk.fs, number, error);
    }

    if (!ws_new_disk_allocate_inode(&self->disk, entry->mode, &number, error))
        return FALSE;
    ws_directory_add(parent, entry, number);
    if (!S_ISDIR(entry->mode))
        return write_leaf(self, number, entry, content, error);
    g_ptr_array_add(self->open,
                    ws_directory_new(&self->disk, entry, number, ws_directory_number(parent)));
    return TRUE;
}

static gboolean
leave(WsSink *sink, GError **error)
{
    WsDiskBuilder *self = (WsDiskBuilder *)sink;
    if (self->open->len == 1 && !self->has_lost_and_found) {
        WsEntry folder = {.name = WS_EXT4_LOST_AND_FOUND, .mode = WS_EXT4_LOST_AND_FOUND_MODE};
        if (!add(sink, &folder, NULL, error) || !leave(sink, error))
            return FALSE;
    }
    g_autoptr(WsDirectory) directory = g_ptr_array_steal_index(self->open, self->open->len - 1);
    return ws_directory_finish(directory, error);
}

WsDiskBuilder *
ws_disk_builder_new(const char *path, GCancellable *cancellable, GError **error)
{
    if (!format(path, cancellable, error))
        return NULL;

    g_autoptr(WsDiskBuilder) self = g_new0(WsDiskBuilder, 1);
    self->sink = (WsSink){add, leave};
    self->cancellable = cancellable;
    self->open = g_ptr_array_new_with_free_func((GDestroyNotify)ws_directory_free);
    self->link_groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    /* Without options of our own, a question mark in the path would start some. */
    errcode_t code = ext2fs_open2(path, "", EXT2_FLAG_RW | EXT2_FLAG_64BITS, 0, 0, unix_io_manager,
                                  &self->disk.fs);
    if (code == 0)
        code = ext2fs_read_bitmaps(self->disk.fs);
    if (code == 0)
        code = clear_folders(self->disk.fs);
    return ws_new_disk_check(code, error) ? g_steal_pointer(&self) : NULL;
}

void
ws_disk_builder_free(WsDiskBuilder *self)
{
    g_ptr_array_unref(self->open);
    g_hash_table_unref(self->link_groups);
    g_clear_pointer(&self->disk.fs, ext2fs_free);
    g_free(self);
}

WsSink *
ws_disk_builder_sink(WsDiskBuilder *self)
{
    return &self->sink;
}

gboolean
ws_disk_builder_finish(WsDiskBuilder *self, GError **error)
{
    return ws_new_disk_check(ext2fs_close_free(&self->disk.fs), error);
}
