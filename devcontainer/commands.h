/* The lifecycle properties, in their three forms. */
#pragma once
#include "devcontainer/reader.h"

/* Appends the commands of the member @node, which is named after a hook, to that hook. */
gboolean ws_config_read_hook(WsConfigReader *reader, const WsJsonc *node, GError **error);
