/* customizations.workspaced. Its rules and secrets are only requests: each that the caller has not
 * granted gives a warning, and none has any other effect. */
#pragma once
#include "devcontainer/reader.h"

gboolean ws_config_read_customizations(WsConfigReader *reader, const WsJsonc *node, GError **error);
