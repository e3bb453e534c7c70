/* What a config says about ports and names. */
#pragma once
#include "devcontainer/reader.h"

gboolean ws_config_read_forward_ports(WsConfigReader *reader, const WsJsonc *node, GError **error);
gboolean ws_config_read_app_ports(WsConfigReader *reader, const WsJsonc *node, GError **error);

/* These take an expanded value of `docker run --publish` and --add-host. */
gboolean ws_config_add_published(WsConfigReader *reader, WsPlace place, const char *text,
                                 GError **error);
gboolean ws_config_add_host(WsConfigReader *reader, WsPlace place, const char *text,
                            GError **error);
