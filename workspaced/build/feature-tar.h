/* A Feature's archive, made fit for a builder. Nothing in it is unpacked on the host. */
#pragma once
#include <glib.h>

/* For an archive, and for the files in it together. */
#define WS_FEATURE_MAX_MIB 100
#define WS_FEATURE_MAX_BYTES ((guint64)WS_FEATURE_MAX_MIB << 20)
#define WS_FEATURE_MAX_FILES 10000

/* Reads a tar file from @input, plain or compressed with gzip or zstd, and writes it to @output as
 * ws_tar_pack() would. It may hold files, folders and links, and no path that leads out of it. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_feature_repack(int input, int output, GError **error);
