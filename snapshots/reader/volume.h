/* The ext4 filesystem on a chain, opened with libext2fs. */
#pragma once
#include "snapshots/ext4/ext4.h"
#include "snapshots/reader/chain.h"

typedef struct {
    WsChain *chain;
    ext2_filsys fs;
    GError *read_error;  /* why the chain last failed libext2fs */
    gboolean checks_use; /* the bitmaps are loaded, and what they mark as free may not be read */
} WsVolume;

/* Opens the lowest @depth layers. Refuses a journal that needs replay, and unknown features. */
G_GNUC_WARN_UNUSED_RESULT
WsVolume *ws_volume_open(guint depth, GError **error);
void ws_volume_free(WsVolume *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsVolume, ws_volume_free)

/* Fails if the volume checks use, and any of the @count blocks is marked as free. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_volume_check_use(WsVolume *self, guint64 block, guint64 count, GError **error);

/* Turns libext2fs's result into an error. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_volume_check(WsVolume *self, errcode_t code, GError **error);
