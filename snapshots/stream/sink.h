/* The entry stream: how a whole disk passes from an image, a reader or a commit, to a commit or a
 * new disk.
 *
 * The top folder comes first, with an empty name. Every folder is followed by its entries, in the
 * byte order of their names, and then by leave(). All names of a hard-linked file come with the
 * same attributes. */
#pragma once
#include <gio/gio.h>

#include "snapshots/entry.h"

/* The first member of whatever consumes a stream. After a failure it can only be freed. */
typedef struct WsSink WsSink;
struct WsSink {
    /* A regular file comes with its stored bytes (content.h) in @content, or with NULL if
     * @entry->object names them or an earlier hard link brought them. Both are borrowed. */
    gboolean (*add)(WsSink *self, const WsEntry *entry, GInputStream *content, GError **error);
    gboolean (*leave)(WsSink *self, GError **error);
};
