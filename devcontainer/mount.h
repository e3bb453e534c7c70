/* What is mounted in a workspace, besides the source at its target. All that lasts is on its disk.
 */
#pragma once
#include "common/json.h"

/* Names below /volumes that no config can give a volume. */
#define WS_VOLUME_SOURCE "_source"
#define WS_VOLUME_COPY "_copy-"       /* and the index of a --copy-in, which is in it by name */
#define WS_VOLUME_REPO "_repo-"       /* and the repository's folder name */
#define WS_VOLUME_EMPTY "_empty-"     /* and a hash of the host's path that it stands in for */
#define WS_VOLUME_UNNAMED "_unnamed-" /* and a hash of its target */

typedef enum {
    WS_MOUNT_VOLUME, /* a new one starts as a copy of what the image has at the target */
    WS_MOUNT_BIND, /* of the source, a copy or an empty folder; what is missing is made a folder */
    WS_MOUNT_TMPFS,
    WS_MOUNT_SYSTEM, /* of the VM itself: in /dev, /proc, /sys, /lib/modules */
    WS_MOUNT_DOCKER_SOCKET,
    WS_MOUNT_KIND_COUNT,
} WsMountKind;

typedef struct {
    WsMountKind kind;

    /* For a volume or a bind, a path relative to the disk's /volumes, such as "cache" or
     * "_source/docs", with no "." or ".." in it. For the system's, its absolute path. Else NULL. */
    char *place;
    char *target; /* absolute and normalised, and not / */
    gboolean is_read_only;
} WsMount;

WsMount *ws_mount_new(WsMountKind kind, const char *place, const char *target,
                      gboolean is_read_only);
WsMount *ws_mount_copy(const WsMount *mount);
void ws_mount_free(WsMount *mount);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsMount, ws_mount_free)

const char *ws_mount_kind_name(WsMountKind kind);

/* Whether the normal @path is one that WS_MOUNT_SYSTEM can have. */
gboolean ws_is_system_place(const char *path);

/* For a stored plan. */
json_object *ws_mount_to_json(const WsMount *mount);
WsMount *ws_mount_from_json(json_object *object, GError **error);

/* A list that owns its WsMounts, and has each target once, parents first. */
GPtrArray *ws_mounts_new(void);
WsMount *ws_mounts_find(const GPtrArray *mounts, const char *target);

/* Adds and takes @mount, in the place of any with its target. */
void ws_mounts_take(GPtrArray *mounts, WsMount *mount);
