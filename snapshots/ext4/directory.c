#include "snapshots/ext4/directory.h"

#include "common/error.h"

/* Every block ends with a checksum. */
#define LEAF_ROOM (WS_BLOCK_SIZE - sizeof(struct ext2_dir_entry_tail))
#define INDEX_ROOM (WS_BLOCK_SIZE - sizeof(struct ext2_dx_tail))

/* An index follows entries that hide it: "." and ".." in the root, an empty one in an inner block.
 */
#define DOT_SIZE 12
#define ROOT_INDEX_AT (2 * DOT_SIZE + sizeof(struct ext2_dx_root_info))
#define INNER_INDEX_AT 8
#define INDEX_LIMIT(at) ((INDEX_ROOM - (at)) / sizeof(struct ext2_dx_entry))

typedef struct {
    const char *name;
    ext2_ino_t number;
    guint8 type;
    ext2_dirhash_t hash;
} Name;

struct WsDirectory {
    WsEntry *entry;
    WsNode *node;
    ext2_ino_t parent;
    GArray *names; /* of Name */
    GStringChunk *strings;
    gsize names_size;
    guint subfolders;
    GArray *blocks;
};

static guint8
type_of(guint32 mode)
{
    static const guint8 types[] = {
        [S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,
        [S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV,
        [S_IFIFO >> 12] = EXT2_FT_FIFO,     [S_IFSOCK >> 12] = EXT2_FT_SOCK,
        [S_IFLNK >> 12] = EXT2_FT_SYMLINK,
    };
    return types[mode >> 12];
}

static gsize
size_of(const Name *name)
{
    return EXT2_DIR_REC_LEN(strlen(name->name));
}

WsDirectory *
ws_directory_new(WsNewDisk *disk, const WsEntry *entry, ext2_ino_t number, ext2_ino_t parent)
{
    WsDirectory *self = g_new0(WsDirectory, 1);
    self->entry = ws_entry_copy(entry);
    self->node = ws_node_new(disk, number, entry);
    self->parent = parent;
    self->names = g_array_new(FALSE, FALSE, sizeof(Name));
    self->strings = g_string_chunk_new(1024);
    self->blocks = g_array_new(FALSE, TRUE, WS_BLOCK_SIZE);
    return self;
}

void
ws_directory_free(WsDirectory *self)
{
    ws_entry_free(self->entry);
    ws_node_free(self->node);
    g_array_unref(self->names);
    g_string_chunk_free(self->strings);
    g_array_unref(self->blocks);
    g_free(self);
}

ext2_ino_t
ws_directory_number(const WsDirectory *self)
{
    return self->node->number;
}

void
ws_directory_add(WsDirectory *self, const WsEntry *entry, ext2_ino_t number)
{
    Name name = {g_string_chunk_insert(self->strings, entry->name), number, type_of(entry->mode),
                 0};
    g_array_append_val(self->names, name);
    self->names_size += size_of(&name);
    self->subfolders += S_ISDIR(entry->mode);
}

static guint8 *
block_at(WsDirectory *self, guint index)
{
    return (guint8 *)self->blocks->data + (gsize)index * WS_BLOCK_SIZE;
}

/* The result is good until the next block is added. */
static guint8 *
add_block(WsDirectory *self)
{
    g_array_set_size(self->blocks, self->blocks->len + 1);
    return block_at(self, self->blocks->len - 1);
}

/* Writes the @count names, at least one; the last one's record reaches to @end. */
static void
put_names(guint8 *block, const Name *names, guint count, gsize end)
{
    gsize at = 0;
    for (guint i = 0; i < count; i++) {
        gsize length = strlen(names[i].name);
        struct ext2_dir_entry_2 record = {
            .inode = names[i].number,
            .rec_len = i + 1 < count ? size_of(&names[i]) : end - at,
            .name_len = length,
            .file_type = names[i].type,
        };
        memcpy(block + at, &record, EXT2_DIR_ENTRY_HEADER_LEN);
        memcpy(block + at + EXT2_DIR_ENTRY_HEADER_LEN, names[i].name, length);
        at += record.rec_len;
    }
}

static void
add_leaf(WsDirectory *self, const Name *names, guint count)
{
    guint8 *block = add_block(self);
    put_names(block, names, count, LEAF_ROOM);
    ext2fs_initialize_dirent_tail(self->node->disk->fs, EXT2_DIRENT_TAIL(block, WS_BLOCK_SIZE));
}

static int
compare_hashes(const void *a, const void *b)
{
    ext2_dirhash_t left = ((const Name *)a)->hash;
    ext2_dirhash_t right = ((const Name *)b)->hash;
    return (left > right) - (left < right);
}

static void
sort_by_hash(WsDirectory *self)
{
    const struct ext2_super_block *super = self->node->disk->fs->super;
    int version = super->s_def_hash_version;
    if ((super->s_flags & EXT2_FLAGS_UNSIGNED_HASH) != 0)
        version += EXT2_HASH_LEGACY_UNSIGNED;
    for (guint i = 0; i < self->names->len; i++) {
        Name *name = &g_array_index(self->names, Name, i);
        ext2fs_dirhash(version, name->name, (int)strlen(name->name), super->s_hash_seed,
                       &name->hash, NULL);
    }
    g_array_sort(self->names, compare_hashes);
}

/* Returns the index of the new leaves. */
static GArray *
add_leaves(WsDirectory *self)
{
    GArray *index = g_array_new(FALSE, FALSE, sizeof(struct ext2_dx_entry));
    const Name *names = &g_array_index(self->names, Name, 0);
    for (guint first = 0, end = 0; first < self->names->len; first = end) {
        for (gsize used = 0; end < self->names->len && used + size_of(&names[end]) <= LEAF_ROOM;)
            used += size_of(&names[end++]);
        /* The lowest bit says that names with this hash began in the leaf before. */
        gboolean continues = first > 0 && names[first - 1].hash == names[first].hash;
        struct ext2_dx_entry item = {names[first].hash | continues, self->blocks->len};
        g_array_append_val(index, item);
        add_leaf(self, names + first, end - first);
    }
    return index;
}

/* The limit and the count take the place of the first hash. */
static void
put_index(guint8 *block, gsize at, const struct ext2_dx_entry *items, guint count)
{
    struct ext2_dx_countlimit header = {.limit = INDEX_LIMIT(at), .count = count};
    memcpy(block + at, items, count * sizeof *items);
    memcpy(block + at, &header, sizeof header);
}

/* Moves @index into inner blocks, and leaves in it the index of those. */
static void
add_inner_level(WsDirectory *self, GArray *index)
{
    struct ext2_dx_entry *items = &g_array_index(index, struct ext2_dx_entry, 0);
    guint count = 0;
    for (guint first = 0; first < index->len; first += INDEX_LIMIT(INNER_INDEX_AT)) {
        guint8 *block = add_block(self);
        put_names(block, &(Name){.name = ""}, 1, WS_BLOCK_SIZE);
        put_index(block, INNER_INDEX_AT, items + first,
                  MIN(index->len - first, INDEX_LIMIT(INNER_INDEX_AT)));
        items[count++] = (struct ext2_dx_entry){items[first].hash, self->blocks->len - 1};
    }
    g_array_set_size(index, count);
}

static gboolean
lay_out_indexed(WsDirectory *self, const Name *dots, GError **error)
{
    sort_by_hash(self);
    put_names(add_block(self), dots, 2, WS_BLOCK_SIZE);
    g_autoptr(GArray) index = add_leaves(self);
    struct ext2_dx_root_info info = {
        .hash_version = self->node->disk->fs->super->s_def_hash_version,
        .info_length = sizeof info,
        .indirect_levels = index->len > INDEX_LIMIT(ROOT_INDEX_AT),
    };
    if (info.indirect_levels > 0)
        add_inner_level(self, index);
    if (index->len > INDEX_LIMIT(ROOT_INDEX_AT))
        return ws_fail(error, WS_ERROR_INVALID, "its entries do not fit in one ext4 folder");

    memcpy(block_at(self, 0) + 2 * DOT_SIZE, &info, sizeof info);
    put_index(block_at(self, 0), ROOT_INDEX_AT, &g_array_index(index, struct ext2_dx_entry, 0),
              index->len);
    self->node->inode.i_flags |= EXT2_INDEX_FL;
    return TRUE;
}

gboolean
ws_directory_finish(WsDirectory *self, GError **error)
{
    WsNode *node = self->node;
    const Name dots[] = {{".", node->number, EXT2_FT_DIR, 0}, {"..", self->parent, EXT2_FT_DIR, 0}};
    if (2 * DOT_SIZE + self->names_size <= LEAF_ROOM) {
        g_array_prepend_vals(self->names, dots, 2);
        add_leaf(self, &g_array_index(self->names, Name, 0), self->names->len);
    } else if (!lay_out_indexed(self, dots, error)) {
        return FALSE;
    }

    for (guint i = 0; i < self->blocks->len; i++) {
        struct ext2_dir_entry *block = (struct ext2_dir_entry *)block_at(self, i);
        if (!ws_new_disk_check(ext2fs_dir_block_csum_set(node->disk->fs, node->number, block),
                               error))
            return FALSE;
    }
    /* A count of 1 means "too many to count". */
    node->inode.i_links_count = self->subfolders + 2 > EXT2_LINK_MAX ? 1 : self->subfolders + 2;
    node->inode.i_size = self->blocks->len * WS_BLOCK_SIZE;
    return ws_node_append(node, 0, block_at(self, 0), self->blocks->len, error) &&
           ws_node_finish(node, self->entry, error);
}
