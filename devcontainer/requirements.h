/* hostRequirements. Of several values for a size, the largest counts. */
#pragma once
#include "devcontainer/reader.h"

gboolean ws_config_read_requirements(WsConfigReader *reader, const WsJsonc *node, GError **error);
