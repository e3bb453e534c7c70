/* A copy of a volume without what deleted files left behind. */
#pragma once
#include "snapshots/reader/volume.h"

/* Makes the empty file @fd a raw disk with every block that the filesystem can read at its present
 * place, so a kernel that has it mounted sees no difference. Free blocks, free inodes, the spent
 * journal and preallocated space are zeros. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_scrub(WsVolume *volume, int fd, GError **error);
