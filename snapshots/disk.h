/* The files that a VM's disk is made of: a raw ext4 base, and qcow2 layers of the same size above
 * it. Sizes are in bytes, and multiples of 512. Functions that make one refuse a @path that exists,
 * sync what they make, and leave no file if they fail. */
#pragma once
#include "common/progress.h"
#include "snapshots/edit.h"

#define WS_DISK_DEFAULT_SIZE (G_GUINT64_CONSTANT(32) << 30)

/* Restores @commit as a sparse ext4 disk, with @edit laid over it unless that is NULL. A @size of 0
 * means WS_DISK_DEFAULT_SIZE; one that the commit does not fit in is WS_ERROR_INVALID. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_disk_build(WsStore *store, const char *commit, const WsEdit *edit, guint64 size,
                       const char *path, const WsProgress *progress, GCancellable *cancellable,
                       GError **error);

/* Makes an empty layer. It names no backing file: a chain is always given explicitly. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_layer_create(const char *path, guint64 size, GError **error);

/* The most that such a layer's file grows to under a mounted filesystem in which nothing changes.
 */
guint64 ws_layer_idle_size(guint64 size);

/* A sealed chain, which the reader makes into the one file at @path. */
typedef struct {
    const char *const *layers; /* NULL-terminated, bottom first */
    guint64 size;
    const char *path;
    const char *reader_path; /* these two as in capture.h */
    gboolean confine;
    GCancellable *cancellable;
} WsRewrite;

/* Makes a layer that can take the place of all but the lowest @kept. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_disk_merge(const WsRewrite *request, guint kept, GError **error);

/* Makes a base that can take the place of the whole chain, even under a running kernel, and that
 * has nothing left of deleted files. Fails as ws_capture() does for a disk that is not sound. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_disk_scrub(const WsRewrite *request, GError **error);
