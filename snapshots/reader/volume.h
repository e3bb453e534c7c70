/* The ext4 filesystem on a chain, opened with libext2fs. */
#pragma once
#include "snapshots/ext4/ext4.h"
#include "snapshots/reader/chain.h"

typedef struct {
    WsChain *chain;
    ext2_filsys fs;
    GError *read_error; /* why the chain last failed libext2fs */
} WsVolume;

/* Opens the lowest @depth layers. Refuses a journal that needs replay, and unknown features. */
G_GNUC_WARN_UNUSED_RESULT
WsVolume *ws_volume_open(guint depth, GError **error);
void ws_volume_free(WsVolume *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsVolume, ws_volume_free)

/* Turns libext2fs's result into an error. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_volume_check(WsVolume *self, errcode_t code, GError **error);
