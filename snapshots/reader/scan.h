/* A volume as an entry stream on standard output. */
#pragma once
#include "snapshots/reader/volume.h"

/* @parent, which may be NULL, is the same disk with only its lowest @parent_depth layers. A file is
 * sent as unchanged if @parent has it at the same path, with the same shape and extents, and no
 * later layer touched those blocks. No timestamp is trusted. A folder in which all is unchanged,
 * and nothing is a hard link, is checked like any other but sent as one item. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_scan(WsVolume *volume, WsVolume *parent, guint parent_depth, GError **error);

/* Fails where ws_scan() would, but reads no content and writes nothing. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_scan_check(WsVolume *volume, GError **error);
