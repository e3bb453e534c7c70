/* Where the source goes and where commands start: workspaceMount and workspaceFolder. */
#pragma once
#include "devcontainer/reader.h"

gboolean ws_config_read_workspace_folder(WsConfigReader *reader, const WsJsonc *node,
                                         GError **error);
gboolean ws_config_read_workspace_mount(WsConfigReader *reader, const WsJsonc *node,
                                        GError **error);

/* Once both have been read from @config: lets the folder follow the mount unless it was given,
 * and warns if the two are apart. */
void ws_config_settle_folders(WsConfigReader *reader, const WsJsonc *config);
