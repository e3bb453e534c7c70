/* The entry stream into a new ext4 disk. */
#pragma once
#include "snapshots/stream/sink.h"

typedef struct WsDiskBuilder WsDiskBuilder;

/* Formats the sparse, empty file at the absolute @path. */
G_GNUC_WARN_UNUSED_RESULT
WsDiskBuilder *ws_disk_builder_new(const char *path, GCancellable *cancellable, GError **error);
void ws_disk_builder_free(WsDiskBuilder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsDiskBuilder, ws_disk_builder_free)

/* The first name of every regular file must come with its content. */
WsSink *ws_disk_builder_sink(WsDiskBuilder *self);

/* Completes the filesystem, once the stream has left its top folder. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_disk_builder_finish(WsDiskBuilder *self, GError **error);
