/* The disks of builders. Those that hold BuildKit's cache stay in the state folder. */
#pragma once
#include "workspaced/build/builder.h"

typedef struct {
    char *folder;
    char *home;      /* where it is kept; NULL for one that is not */
    char *layers[3]; /* NULL-terminated, bottom first */
    gboolean is_new;
    gboolean is_kept; /* else it is removed when this is freed */
    WsStoreClaim *claim;
} WsBuilderDisk;

WsBuilderDisk *ws_builder_disk_new(const WsBuildSite *site, const WsImage *image, GError **error);

/* Waits while another builder has it. One that is missing, has grown too big, or was not closed
 * cleanly is made anew, and those that have been unused the longest make room. */
WsBuilderDisk *ws_builder_disk_open(const WsBuildSite *site, const char *cache_id, GError **error);

void ws_builder_disk_free(WsBuilderDisk *disk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsBuilderDisk, ws_builder_disk_free)
