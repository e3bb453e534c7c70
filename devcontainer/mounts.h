/* The ways in which a config writes a mount. What is skipped gives a warning. */
#pragma once
#include "devcontainer/mount-request.h"
#include "devcontainer/reader.h"

/* The property "mounts". */
gboolean ws_config_read_mounts(WsConfigReader *reader, const WsJsonc *node, GError **error);

/* For workspaceMount. @text is a value of `docker run --mount`, with its variables unexpanded.
 * Gives NULL for a mount that is skipped. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_parse_mount(WsConfigReader *reader, WsPlace place, const char *text,
                               WsMount **out_mount, GError **error);

/* These add the mount in a value of --mount, --volume and --tmpfs to the reader's layer. */
gboolean ws_config_add_mount(WsConfigReader *reader, WsPlace place, const char *text,
                             GError **error);
gboolean ws_config_add_volume(WsConfigReader *reader, WsPlace place, const char *text,
                              GError **error);
gboolean ws_config_add_tmpfs(WsConfigReader *reader, WsPlace place, const char *text,
                             GError **error);
