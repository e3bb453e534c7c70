/* Takes a VM's RAM out of QEMU's migration stream, and puts it into a sparse file that other VMs
 * can map. What is left is still a stream that QEMU loads, with that file as the RAM.
 *
 * The format is one that QEMU keeps stable. From anything that is not known here onwards, the
 * stream is kept as it is, which is slower to load and no less right. A guest that has broken out
 * writes it too, so every offset and size is checked. */
#pragma once
#include <glib.h>

/* The id of the memory backend. */
#define WS_RAM_BLOCK "ram"

typedef struct {
    int stream_fd; /* is read to its end */
    int ram_fd;    /* a file of @ram_size that is one hole */
    int rest_fd;
    guint64 ram_size;
    gint64 deadline_us;
} WsSplit;

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_split_migration(const WsSplit *split, GError **error);
