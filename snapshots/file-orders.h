/* Changes as the orders (common/file-order.h) that make them on a mounted disk. */
#pragma once
#include "snapshots/diff.h"

/* @changes are sorted WsChange items. Files among them that are hard links to each other stay so.
 */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_file_orders_write(WsStore *store, const GPtrArray *changes, int fd,
                              GCancellable *cancellable, GError **error);
