/* The files in which the store keeps its commits, for copying them as they are. */
#pragma once
#include "snapshots/store.h"

typedef struct WsObjectFile WsObjectFile;

/* Such as "objects/XX/REST.filez", relative to the repository. */
const char *ws_object_file_name(const WsObjectFile *file);

/* Gives a descriptor of it, or -1. */
int ws_object_file_open(const WsObjectFile *file, GError **error);

/* Reads all of it. WS_ERROR_CORRUPT unless it is what its name says. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_object_file_check(const WsObjectFile *file, GError **error);

typedef gboolean (*WsObjectFileFunc)(const WsObjectFile *file, gpointer data, GError **error);

/* Calls @visit once for each object of the @commits, but not for those of their parents. The caller
 * keeps them from being removed meanwhile. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_object_files_visit(WsStore *store, const GPtrArray *commits, WsObjectFileFunc visit,
                               gpointer data, GCancellable *cancellable, GError **error);
