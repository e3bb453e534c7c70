/* The container's view of the files. */
#pragma once
#include "common/protocol.h"

/* For a process with a mount namespace of its own: makes the disk's rootfs the root, with /dev,
 * /proc, /sys and the source mounted. On the first boot it also checks the users, writes
 * /etc/hostname, hosts and resolv.conf, and gives the source's folder to the remote user. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_rootfs_enter(const WsContainerSpec *spec, GError **error);
