/* Between a path as the workspace sees it and its place on the disk. What the workspace cannot see,
 * because it lies outside the root or beneath a mount, is named "disk:" and its path on the disk.
 */
#pragma once
#include "snapshots/tree.h"
#include "workspaced/core/records.h"

/* Borrows from a record. */
typedef struct {
    const char *source_targets[3]; /* NULL-terminated; paths are shown under the first */
    const char *workspace_folder;
    const GPtrArray *mounts; /* WsMounts; may be NULL */
    gboolean has_docker;
} WsPathMap;

WsPathMap ws_path_map(const WsRecord *record);

char *ws_path_from_disk(const WsPathMap *map, const char *disk_path);

/* The place on the disk of @path in @tree. Links are followed as the workspace would follow them,
 * the last one only if @follows_last. A relative path starts in the workspace folder. What is
 * there need not exist. */
char *ws_path_to_disk(const WsPathMap *map, WsTree *tree, const char *path, gboolean follows_last,
                      GError **error);

/* Whether @path is @folder or lies below it. Both are normalised. */
gboolean ws_path_is_within(const char *path, const char *folder);

/* Whether @path is in the source, or in another mount that is on the disk. */
gboolean ws_path_is_mounted(const WsPathMap *map, const char *path);

/* Whether the source is mounted somewhere below the disk path @place. */
gboolean ws_path_holds_source(const WsPathMap *map, const char *place);
