/* Where the source goes and where commands start: workspaceMount and workspaceFolder. */
#pragma once
#include "devcontainer/reader.h"

/* For before the other properties, as it gives a variable its value. The folder follows the mount
 * unless it is given. The types of the members of @config have been checked. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_read_folders(WsConfigReader *reader, const WsJsonc *config, GError **error);
