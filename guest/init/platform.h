/* The server's platform in a microVM: a virtio disk, and a kernel that is the agent's own. */
#pragma once
#include "guest/server/server.h"

/* Finds the workspace's disk, which is still a placeholder. */
const WsPlatform *ws_platform_open(GError **error);
