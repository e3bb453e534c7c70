/* What the guest system lends to a container that needs it: see guest/system/gather-tools. */
#pragma once
#include "common/protocol.h"

/* Where the agent has what the container has at WS_TOOLS. */
#define WS_SYSTEM_TOOLS "/tools"

#define WS_TOOLS_VOLUMES WS_TOOLS "/volumes"
#define WS_TOOLS_DOCKER_DATA WS_TOOLS "/docker"
#define WS_TOOLS_RUN "/run" /* a tmpfs in either */
#define WS_DOCKER_SOCKET WS_TOOLS_RUN "/docker.sock"
