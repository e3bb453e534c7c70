#include "snapshots/reader/chain.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "snapshots/qcow2.h"

#define FEATURE_DIRTY 1 /* only the reference counts may be stale */

#define ENTRY_OFFSET_MASK G_GUINT64_CONSTANT(0x00fffffffffffe00)
#define ENTRY_COMPRESSED (G_GUINT64_CONSTANT(1) << 62)

typedef struct {
    int fd;
    guint64 file_size;
    guint64 l1_offset;
} Layer;

/* Where a cluster's present content is. */
typedef struct {
    guint layer;    /* 0 for the base */
    guint64 offset; /* in a qcow2 layer's file; 0 if it reads as zeros */
} Source;

struct WsChain {
    Layer *layers;
    guint count;
    guint64 size;
    GPtrArray *regions; /* of Source[WS_QCOW2_REGION_CLUSTERS], or NULL until needed */
};

/* A file may end inside its last cluster; the rest is zeros. */
static gboolean
read_layer(const WsChain *self, guint index, guint64 offset, void *buffer, gsize size,
           GError **error)
{
    const Layer *layer = &self->layers[index];
    if (offset - offset % WS_QCOW2_CLUSTER_SIZE >= layer->file_size)
        return ws_fail(error, WS_ERROR_CORRUPT, "layer %u is cut short", index);
    for (gsize done = 0; done < size;) {
        gssize count = pread(layer->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count < 0)
            return ws_fail_errno(error, "cannot read layer %u", index);
        if (count == 0) {
            memset((char *)buffer + done, 0, size - done);
            break;
        }
        done += count;
    }
    return TRUE;
}

static gboolean
check_offset(guint index, guint64 offset, GError **error)
{
    return (offset % WS_QCOW2_CLUSTER_SIZE == 0 && offset <= ENTRY_OFFSET_MASK) ||
           ws_fail(error, WS_ERROR_CORRUPT, "layer %u has a misplaced cluster", index);
}

static gboolean
read_header(WsChain *self, guint index, GError **error)
{
    WsQcow2Header header;
    if (!read_layer(self, index, 0, &header, sizeof header, error))
        return FALSE;
    if (GUINT32_FROM_BE(header.magic) != WS_QCOW2_MAGIC)
        return ws_fail(error, WS_ERROR_CORRUPT, "layer %u is not a qcow2 file", index);
    if (GUINT32_FROM_BE(header.version) != WS_QCOW2_VERSION ||
        GUINT32_FROM_BE(header.cluster_bits) != WS_QCOW2_CLUSTER_BITS || header.crypt_method != 0 ||
        (GUINT64_FROM_BE(header.incompatible_features) & ~(guint64)FEATURE_DIRTY) != 0)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "layer %u uses a qcow2 feature that workspaced does not", index);

    self->layers[index].l1_offset = GUINT64_FROM_BE(header.l1_table_offset);
    if (GUINT64_FROM_BE(header.size) != self->size ||
        GUINT32_FROM_BE(header.l1_size) < self->regions->len)
        return ws_fail(error, WS_ERROR_CORRUPT, "layer %u has another size than the base", index);
    return check_offset(index, self->layers[index].l1_offset, error);
}

WsChain *
ws_chain_open(int first_fd, guint count, GError **error)
{
    g_autoptr(WsChain) self = g_new0(WsChain, 1);
    self->layers = g_new0(Layer, count);
    self->count = count;
    self->regions = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++) {
        struct stat status;
        if (fstat(first_fd + (int)i, &status) < 0)
            return ws_fail_errno_null(error, "cannot read layer %u", i);
        self->layers[i] = (Layer){.fd = first_fd + (int)i, .file_size = status.st_size};
    }

    self->size = self->layers[0].file_size;
    if (self->size > WS_MAX_DISK_SIZE)
        return ws_fail_null(error, WS_ERROR_UNSUPPORTED, "the disk is too large");
    g_ptr_array_set_size(self->regions, (int)ws_qcow2_count_regions(self->size));
    for (guint i = 1; i < count; i++) {
        if (!read_header(self, i, error))
            return NULL;
    }
    return g_steal_pointer(&self);
}

void
ws_chain_free(WsChain *self)
{
    g_ptr_array_unref(self->regions);
    g_free(self->layers);
    g_free(self);
}

guint64
ws_chain_size(const WsChain *self)
{
    return self->size;
}

/* Notes in @sources the clusters of @region that the layer @index holds. */
static gboolean
overlay_region(const WsChain *self, guint index, guint64 region, Source *sources, GError **error)
{
    guint64 table[WS_QCOW2_REGION_CLUSTERS];
    guint64 link = 0;
    if (!read_layer(self, index, self->layers[index].l1_offset + region * sizeof link, &link,
                    sizeof link, error))
        return FALSE;
    guint64 table_offset = GUINT64_FROM_BE(link) & ENTRY_OFFSET_MASK;
    if (table_offset == 0)
        return TRUE;
    if (!check_offset(index, table_offset, error) ||
        !read_layer(self, index, table_offset, table, sizeof table, error))
        return FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(table); i++) {
        guint64 entry = GUINT64_FROM_BE(table[i]);
        guint64 offset = entry & ENTRY_OFFSET_MASK;
        if ((entry & ENTRY_COMPRESSED) != 0)
            return ws_fail(error, WS_ERROR_UNSUPPORTED, "layer %u is compressed", index);
        if (!check_offset(index, offset, error))
            return FALSE;
        if ((entry & WS_QCOW2_ENTRY_ZERO) != 0)
            sources[i] = (Source){index, 0};
        else if (offset != 0)
            sources[i] = (Source){index, offset};
    }
    return TRUE;
}

static const Source *
find_source(WsChain *self, guint64 offset, GError **error)
{
    if (offset >= self->size)
        return ws_fail_null(error, WS_ERROR_CORRUPT, "a block lies beyond the end of the disk");
    guint64 region = offset / WS_QCOW2_REGION_SIZE;
    if (self->regions->pdata[region] == NULL) {
        g_autofree Source *sources = g_new0(Source, WS_QCOW2_REGION_CLUSTERS);
        for (guint i = 1; i < self->count; i++) {
            if (!overlay_region(self, i, region, sources, error))
                return NULL;
        }
        self->regions->pdata[region] = g_steal_pointer(&sources);
    }
    const Source *sources = self->regions->pdata[region];
    return &sources[offset % WS_QCOW2_REGION_SIZE / WS_QCOW2_CLUSTER_SIZE];
}

gboolean
ws_chain_read(WsChain *self, guint64 offset, void *buffer, gsize size, GError **error)
{
    for (gsize done = 0; done < size;) {
        guint64 at = offset + done;
        guint64 within = at % WS_QCOW2_CLUSTER_SIZE;
        gsize count = MIN(size - done, WS_QCOW2_CLUSTER_SIZE - within);
        const Source *source = find_source(self, at, error);
        if (source == NULL)
            return FALSE;

        char *part = (char *)buffer + done;
        guint64 place = source->layer == 0 ? at : source->offset + within;
        if (source->layer > 0 && source->offset == 0)
            memset(part, 0, count);
        else if (!read_layer(self, source->layer, place, part, count, error))
            return FALSE;
        done += count;
    }
    return TRUE;
}

gboolean
ws_chain_is_unchanged(WsChain *self, guint depth, guint64 offset, guint64 size)
{
    for (guint64 at = offset - offset % WS_QCOW2_CLUSTER_SIZE; at < offset + size;
         at += WS_QCOW2_CLUSTER_SIZE) {
        const Source *source = find_source(self, at, NULL);
        if (source == NULL || source->layer >= depth)
            return FALSE;
    }
    return TRUE;
}

void
ws_chain_forget(WsChain *self, guint64 offset)
{
    g_clear_pointer(&self->regions->pdata[offset / WS_QCOW2_REGION_SIZE], g_free);
}

gboolean
ws_is_zeros(const void *bytes, gsize size)
{
    const char *first = bytes;
    return size == 0 || (*first == 0 && memcmp(first, first + 1, size - 1) == 0);
}
