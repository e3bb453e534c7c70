/* What a workspace is made from: an image, a Dockerfile or a Compose service, and Features. */
#pragma once
#include "devcontainer/reader.h"

/* Reads the first of "build" (or its deprecated spelling), "image" and Compose that @config has.
 * The types of its members have been checked. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_config_read_origin(WsConfigReader *reader, const WsJsonc *config, GError **error);

/* Whether that will be Compose. */
gboolean ws_config_uses_compose(const WsConfigReader *reader, const WsJsonc *config);

gboolean ws_config_read_features(WsConfigReader *reader, const WsJsonc *node, GError **error);
gboolean ws_config_read_feature_order(WsConfigReader *reader, const WsJsonc *node, GError **error);
