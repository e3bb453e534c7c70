#include "snapshots/file-orders.h"

#include <sys/sysmacros.h>

#include "common/fd.h"
#include "common/file-order.h"
#include "snapshots/commit/folder.h"
#include "snapshots/failure.h"
#include "snapshots/stream/content.h"
#include "snapshots/stream/input.h"

#define CHUNK_SIZE (256 * 1024)

typedef struct {
    WsStore *store;
    int fd;
    GCancellable *cancellable;
    GHashTable *first_names; /* by link group; both are borrowed */
    guint8 *chunk;
} Writer;

static gboolean
pass_bytes(Writer *writer, GInputStream *content, guint64 size, gboolean is_data, GError **error)
{
    for (guint64 done = 0; done < size; done += CHUNK_SIZE) {
        gsize count = MIN(size - done, CHUNK_SIZE);
        if (!ws_check_cancelled(writer->cancellable, error) ||
            !ws_input_read(content, writer->chunk, count, error))
            return FALSE;
        if (is_data && !ws_fd_write_all(writer->fd, writer->chunk, count))
            return ws_fail_errno(error, "cannot gather the files");
    }
    return TRUE;
}

static gboolean
write_data(Writer *writer, const WsEntry *file, GError **error)
{
    g_autoptr(GInputStream) content = ws_folder_open_file(writer->store, file, error);
    guint stored_holes = ws_content_is_packed(file) ? 0 : ws_entry_count_holes(file);
    for (guint i = 0; content != NULL && i <= ws_entry_count_holes(file); i++) {
        guint64 hole = i < stored_holes ? g_array_index(file->holes, WsRange, i).length : 0;
        if (!pass_bytes(writer, content, ws_content_data_range(file, i).length, TRUE, error) ||
            !pass_bytes(writer, content, hole, FALSE, error))
            return FALSE;
    }
    return content != NULL;
}

static GVariant *
describe_ranges(const WsEntry *entry, gboolean has_data)
{
    GVariantBuilder list;
    g_variant_builder_init(&list, G_VARIANT_TYPE("a(tt)"));
    for (guint i = 0; has_data && i <= ws_entry_count_holes(entry); i++) {
        WsRange range = ws_content_data_range(entry, i);
        g_variant_builder_add(&list, "(tt)", range.offset, range.length);
    }
    return g_variant_builder_end(&list);
}

static gboolean
write_order(Writer *writer, const char *path, const WsEntry *entry, GError **error)
{
    const char *first_name = entry->link_group != NULL
                                 ? g_hash_table_lookup(writer->first_names, entry->link_group)
                                 : NULL;
    if (entry->link_group != NULL && first_name == NULL)
        g_hash_table_insert(writer->first_names, entry->link_group, (gpointer)path);
    gboolean has_data = S_ISREG(entry->mode) && first_name == NULL;
    g_autoptr(GVariant) xattrs = ws_entry_describe_xattrs(entry);
    WsFileOrder order = {
        .path = path,
        .mode = entry->mode,
        .uid = entry->uid,
        .gid = entry->gid,
        .flags = entry->flags,
        .size = entry->size,
        .mtime_s = entry->mtime_s,
        .mtime_ns = entry->mtime_ns,
        .device = makedev(entry->device_major, entry->device_minor),
        .link_target = entry->link_target != NULL ? entry->link_target : "",
        .first_name = first_name != NULL ? first_name : "",
        .xattrs = xattrs,
        .ranges = describe_ranges(entry, has_data),
    };
    if (!ws_file_order_write(writer->fd, &order))
        return ws_fail_errno(error, "cannot gather the files");
    return !has_data || write_data(writer, entry, error);
}

/* Removals go from the inside out, and the rest from the outside in. Filling a folder changes its
 * time, so each is sent once more at the end. */
gboolean
ws_file_orders_write(WsStore *store, const GPtrArray *changes, int fd, GCancellable *cancellable,
                     GError **error)
{
    static const WsEntry nothing = {0};
    g_autoptr(GHashTable) first_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree guint8 *chunk = g_malloc(CHUNK_SIZE);
    Writer writer = {store, fd, cancellable, first_names, chunk};
    gboolean is_written = TRUE;
    for (guint i = changes->len; is_written && i-- > 0;) {
        const WsChange *change = changes->pdata[i];
        is_written = change->new != NULL || write_order(&writer, change->path, &nothing, error);
    }
    for (guint i = 0; is_written && i < 2 * changes->len; i++) {
        const WsChange *change = changes->pdata[i % changes->len];
        if (change->new != NULL && (i < changes->len || change->is_folder))
            is_written = write_order(&writer, change->path, change->new, error);
    }
    return is_written;
}
