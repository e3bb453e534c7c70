#include "tests/unit/snapshots/model.h"

#include <linux/fs.h>

#include "snapshots/commit/writer.h"
#include "snapshots/stream/content.h"

static void
free_item(gpointer data)
{
    g_autofree Item *item = data;
    g_free(item->path);
    ws_entry_free(item->entry);
    g_clear_pointer(&item->stored, g_bytes_unref);
}

Model *
model_new(void)
{
    Model *self = g_new(Model, 1);
    self->items = g_ptr_array_new_with_free_func(free_item);
    model_add_folder(self, "");
    return self;
}

void
model_free(Model *self)
{
    g_ptr_array_unref(self->items);
    g_free(self);
}

Item *
model_add(Model *self, const char *path, guint32 mode)
{
    const char *slash = strrchr(path, '/');
    Item *item = g_new(Item, 1);
    *item = (Item){g_strdup(path), ws_entry_new(slash == NULL ? "" : slash + 1, mode),
                   S_ISREG(mode) ? g_bytes_new_static("", 0) : NULL};
    g_ptr_array_add(self->items, item);
    return item;
}

WsEntry *
model_add_folder(Model *self, const char *path)
{
    return model_add(self, path, S_IFDIR | 0755)->entry;
}

WsEntry *
model_add_text(Model *self, const char *path, const char *text)
{
    Item *item = model_add(self, path, S_IFREG | 0644);
    item->entry->size = strlen(text);
    g_bytes_unref(item->stored);
    item->stored = g_bytes_new(text, strlen(text));
    return item->entry;
}

WsEntry *
model_add_symlink(Model *self, const char *path, const char *target)
{
    WsEntry *link = model_add(self, path, S_IFLNK | 0777)->entry;
    link->link_target = g_strdup(target);
    return link;
}

Item *
model_add_sparse(Model *self, const char *path, guint64 size)
{
    Item *file = model_add(self, path, S_IFREG | 0644);
    file->entry->size = size;
    ws_entry_add_hole(file->entry, WS_BLOCK_SIZE, size - WS_BLOCK_SIZE);
    assert_true(ws_content_is_packed(file->entry));
    g_bytes_unref(file->stored);
    file->stored = g_bytes_new_take(g_strnfill(2 * WS_BLOCK_SIZE, 'x'), 2 * WS_BLOCK_SIZE);
    return file;
}

Item *
model_find(const Model *self, const char *path)
{
    for (guint i = 0; i < self->items->len; i++) {
        if (g_str_equal(((Item *)self->items->pdata[i])->path, path))
            return self->items->pdata[i];
    }
    return NULL;
}

/* Until the commit, a link group is named by the path of the original. */
void
model_add_hard_link(Model *self, const char *path, const char *original)
{
    const Item *first = model_find(self, original);
    assert_non_null(first);
    if (first->entry->link_group == NULL)
        first->entry->link_group = g_strdup(original);

    Item *item = g_new(Item, 1);
    *item = (Item){g_strdup(path), ws_entry_copy(first->entry),
                   first->stored == NULL ? NULL : g_bytes_ref(first->stored)};
    g_free(item->entry->name);
    item->entry->name = g_path_get_basename(path);
    g_ptr_array_add(self->items, item);
}

Model *
model_parse(const char *const *lines)
{
    Model *self = model_new();
    for (; *lines != NULL; lines++) {
        g_auto(GStrv) parts = g_regex_split_simple("( -> | => |=|/$)", *lines, G_REGEX_RAW, 0);
        if (g_str_equal(parts[1], "/"))
            model_add_folder(self, parts[0]);
        else if (g_str_equal(parts[1], " -> "))
            model_add_symlink(self, parts[0], parts[2]);
        else if (g_str_equal(parts[1], " => "))
            model_add_hard_link(self, parts[0], parts[2]);
        else
            model_add_text(self, parts[0], *lines + strlen(parts[0]) + 1);
    }
    return self;
}

char *
commit_lines(WsStore *store, const char *const *lines)
{
    g_autoptr(Model) model = model_parse(lines);
    return model_commit(model, store);
}

void
model_fill(Item *file, GRand *random)
{
    gsize size = ws_content_stored_size(file->entry);
    gboolean packed = ws_content_is_packed(file->entry);
    guint8 *bytes = g_malloc0(size + 1);
    for (guint64 i = 0, end = 0; i <= ws_entry_count_holes(file->entry); i++) {
        WsRange range = ws_content_data_range(file->entry, i);
        guint64 start = packed ? end : range.offset;
        end = start + range.length;
        for (guint64 at = start; at < end; at += 61)
            bytes[at] = g_rand_int_range(random, 1, 256);
    }
    g_bytes_unref(file->stored);
    file->stored = g_bytes_new_take(bytes, size);
}

static gboolean
one_in(GRand *random, int count)
{
    return g_rand_int_range(random, 0, count) == 0;
}

static char *
random_bytes(GRand *random, int max_length)
{
    int length = g_rand_int_range(random, 1, max_length + 1);
    char *text = g_malloc0(length + 1);
    for (int i = 0; i < length; i++)
        text[i] = (char)g_rand_int_range(random, 1, 256);
    return text;
}

static void
randomise_content(Item *file, GRand *random)
{
    int span = one_in(random, 4) ? 400 * 1000 : 20 * 1000;
    guint64 size = file->entry->size = one_in(random, 8) ? 0 : g_rand_int_range(random, 0, span);
    guint64 at = one_in(random, 2) ? 0 : g_rand_int_range(random, 0, 20 * 1000);
    for (gboolean sparse = one_in(random, 2); sparse && at < size;) {
        guint64 end = at + g_rand_int_range(random, 0, span);
        ws_entry_add_hole(file->entry, at, end);
        at = end + g_rand_int_range(random, 1, 10 * 1000);
    }
    model_fill(file, random);
}

static void
randomise_attributes(WsEntry *entry, GRand *random)
{
    entry->uid = g_rand_int(random);
    entry->gid = g_rand_int(random);
    /* From 1901 to 2174. e2fsck takes dates after 2310 for mistakes. */
    entry->mtime_s = WS_MIN_TIME + (gint64)g_rand_int(random) * 2;
    entry->mtime_ns = g_rand_int_range(random, 0, 1000 * 1000 * 1000);
    for (int i = g_rand_int_range(random, -3, 4); i > 0; i--) {
        g_autofree char *suffix = random_bytes(random, 20);
        g_autofree char *name = g_strconcat(i % 2 ? "trusted." : "security.", suffix, NULL);
        g_autofree char *value = random_bytes(random, one_in(random, 2) ? 900 : 10);
        ws_entry_set_xattr(entry, name, value, strlen(value) - 1);
    }
    if (!S_ISREG(entry->mode) && !S_ISDIR(entry->mode))
        return;
    entry->flags =
        g_rand_int(random) & (FS_IMMUTABLE_FL | FS_APPEND_FL | FS_NODUMP_FL | FS_SYNC_FL);
    if (one_in(random, 4))
        ws_entry_set_xattr(entry, "system.posix_acl_access", SAMPLE_ACL, sizeof SAMPLE_ACL - 1);
}

static void
add_random_item(Model *self, GRand *random, const char *path)
{
    static const guint32 types[] = {S_IFREG, S_IFREG, S_IFREG, S_IFREG, S_IFDIR, S_IFDIR,
                                    S_IFLNK, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK};
    guint32 type = types[g_rand_int_range(random, 0, G_N_ELEMENTS(types))];
    Item *item = model_add(self, path, type | (g_rand_int(random) & 07777));
    randomise_attributes(item->entry, random);
    if (type == S_IFREG)
        randomise_content(item, random);
    if (type == S_IFLNK)
        item->entry->link_target =
            random_bytes(random, one_in(random, 4) ? WS_MAX_LINK_TARGET : 70);
    if ((type == S_IFCHR || type == S_IFBLK) && !one_in(random, 4)) {
        item->entry->device_major = g_rand_int_range(random, 0, one_in(random, 2) ? 1 << 12 : 256);
        item->entry->device_minor = g_rand_int_range(random, 0, one_in(random, 2) ? 1 << 20 : 256);
    }
}

static Item *
pick(const Model *self, GRand *random)
{
    return self->items->pdata[g_rand_int_range(random, 0, (int)self->items->len)];
}

void
model_add_random(Model *self, GRand *random, guint count)
{
    for (guint wanted = self->items->len + count; self->items->len < wanted;) {
        const Item *folder = pick(self, random);
        const Item *other = pick(self, random);
        g_autofree char *name = random_bytes(random, one_in(random, 2) ? WS_MAX_NAME : 8);
        g_autofree char *path = g_strconcat(folder->path, "/", g_strdelimit(name, "/.", '_'), NULL);
        if (!S_ISDIR(folder->entry->mode) || model_find(self, path) != NULL)
            continue;
        if (!S_ISDIR(other->entry->mode) && one_in(random, 6))
            model_add_hard_link(self, path, other->path);
        else
            add_random_item(self, random, path);
    }
}

static void
remove_tree(Model *self, const char *path)
{
    g_autofree char *prefix = g_strconcat(path, "/", NULL);
    for (guint i = self->items->len; i-- > 0;) {
        const Item *item = self->items->pdata[i];
        if (g_str_equal(item->path, path) || g_str_has_prefix(item->path, prefix))
            g_ptr_array_remove_index(self->items, i);
    }
}

static void
change_in_place(Item *item, GRand *random)
{
    if (S_ISREG(item->entry->mode) && one_in(random, 2)) {
        g_clear_pointer(&item->entry->holes, g_array_unref);
        randomise_content(item, random);
    } else {
        g_clear_pointer(&item->entry->xattrs, g_array_unref);
        item->entry->mode ^= g_rand_int(random) & 07777;
        randomise_attributes(item->entry, random);
    }
}

void
model_edit_at_random(Model *self, GRand *random, guint count)
{
    for (guint i = 0; i < count; i++) {
        Item *item = pick(self, random);
        g_autofree char *path = g_strdup(item->path);
        if (*path == '\0' || one_in(random, 3)) {
            model_add_random(self, random, 1);
        } else if (item->entry->link_group == NULL && one_in(random, 2)) {
            change_in_place(item, random);
        } else {
            remove_tree(self, path);
            if (one_in(random, 2))
                add_random_item(self, random, path);
        }
    }
}

/* A file whose other names were removed is in no group. */
static void
dissolve_lone_groups(Model *self)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < self->items->len; i++) {
        const char *group = ((Item *)self->items->pdata[i])->entry->link_group;
        if (group != NULL && !g_hash_table_add(seen, g_strdup(group)))
            g_hash_table_add(shared, g_strdup(group));
    }
    for (guint i = 0; i < self->items->len; i++) {
        WsEntry *entry = ((Item *)self->items->pdata[i])->entry;
        if (entry->link_group != NULL && !g_hash_table_contains(shared, entry->link_group))
            g_clear_pointer(&entry->link_group, g_free);
    }
}

/* A folder comes right before its entries. */
static int
compare_items(const void *a, const void *b)
{
    const guchar *left = (const guchar *)(*(Item *const *)a)->path;
    const guchar *right = (const guchar *)(*(Item *const *)b)->path;
    for (; *left == *right && *left != '\0'; left++)
        right++;
    return (*left == '/' ? 1 : *left * 2) - (*right == '/' ? 1 : *right * 2);
}

/* Gives the entry its final link group, and says whether it is the first name of its file. */
static gboolean
settle_link_group(const Item *item, GHashTable *first_paths)
{
    WsEntry *entry = item->entry;
    if (entry->link_group == NULL)
        return TRUE;
    if (!g_hash_table_contains(first_paths, entry->link_group))
        g_hash_table_insert(first_paths, g_strdup(entry->link_group), item->path);
    const char *first = g_hash_table_lookup(first_paths, entry->link_group);
    ws_entry_set_link_group(entry, first);
    return first == item->path;
}

static void
send_items(Model *self, WsSink *sink)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) first_paths =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_ptr_array_sort(self->items, compare_items);
    dissolve_lone_groups(self);
    guint open = 0;
    for (guint i = 0; i < self->items->len; i++) {
        const Item *item = self->items->pdata[i];
        guint depth = 0;
        for (const char *at = item->path; *at != '\0'; at++)
            depth += *at == '/';
        for (; open > depth; open--)
            assert_true(sink->leave(sink, NULL));

        gboolean has_content = settle_link_group(item, first_paths) && item->stored != NULL;
        g_autoptr(GInputStream) content =
            has_content ? g_memory_input_stream_new_from_bytes(item->stored) : NULL;
        if (!ws_entry_check(item->entry, &error) || !sink->add(sink, item->entry, content, &error))
            fail_msg("%s: %s", item->path, error->message);
        open += S_ISDIR(item->entry->mode);
    }
    for (; open > 0; open--)
        assert_true(sink->leave(sink, NULL));
}

char *
model_commit(Model *self, WsStore *store)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(WsTransaction) transaction = ws_transaction_begin(store, NULL, &error);
    assert_no_error(error);
    g_autoptr(WsCommitWriter) writer = ws_commit_writer_new(transaction, NULL);
    send_items(self, ws_commit_writer_sink(writer));
    char *commit = ws_commit_writer_finish(writer, &(WsCommitInfo){0}, "model", &error);
    assert_no_error(error);
    return commit;
}

static void
assert_content(WsTree *tree, const Item *file)
{
    gsize size = file->entry->size;
    g_autofree guint8 *expected = g_malloc0(size + 1);
    const guint8 *stored = g_bytes_get_data(file->stored, NULL);
    gboolean packed = ws_content_is_packed(file->entry);
    for (guint64 i = 0, used = 0; i <= ws_entry_count_holes(file->entry); i++) {
        WsRange range = ws_content_data_range(file->entry, i);
        if (range.length > 0)
            memcpy(expected + range.offset, stored + (packed ? used : range.offset), range.length);
        used += range.length;
    }

    g_autoptr(GInputStream) input = ws_tree_read(tree, file->path, NULL);
    g_autofree guint8 *actual = g_malloc(size + 1);
    gsize count = 0;
    assert_true(g_input_stream_read_all(input, actual, size + 1, &count, NULL, NULL));
    assert_int_equal(count, size);
    assert_int_equal(memcmp(actual, expected, size), 0);
}

void
assert_commit_holds(WsStore *store, const char *commit, const Model *model)
{
    g_autoptr(WsTree) tree = ws_tree_open(store, commit, NULL);
    assert_non_null(tree);
    for (guint i = 0; i < model->items->len; i++) {
        const Item *item = model->items->pdata[i];
        g_autoptr(WsEntry) entry = ws_tree_lookup(tree, i == 0 ? "/" : item->path, NULL);
        assert_non_null(entry);
        assert_true(ws_entry_same_attributes(entry, item->entry));
        assert_true(ws_entry_same_time(entry, item->entry));
        if (S_ISREG(entry->mode))
            assert_content(tree, item);
    }
}
