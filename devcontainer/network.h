/* What a config says about the network. */
#pragma once
#include "devcontainer/reader.h"

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_read_forward_ports(WsConfigReader *reader, const WsJsonc *node, GError **error);

/* The rules and secrets in customizations.workspaced are only requests: each that the caller has
 * not granted gives a warning, and none has any other effect. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_read_customizations(WsConfigReader *reader, const WsJsonc *node, GError **error);
