/* The properties of devcontainer.json, and what becomes of each. */
#pragma once
#include "devcontainer/reader.h"

/* Reads a config. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_read(WsConfigReader *reader, const WsJsonc *config, GError **error);

/* Reads one object of an image's label. A property with a mistake is skipped, with a warning. */
void ws_config_read_fragment(WsConfigReader *reader, const WsJsonc *fragment);
